// The list of runs.
import { get, poll } from "./api.js";
import { OUTCOME } from "./constants.js";
import { empty, fill, h, heading, menu, pill, query, runLink, table, tag } from "./dom.js";
import { whenChanged } from "./dom.js";
import { count, duration, elapsed, entries, list, plural, text, when } from "./format.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */

export const PAGE = 50;
const TAGS_SHOWN = 3;
const FACETS = ["world", "workload", "outcome", "tag", "experiment"];

/** @param {Json} run @param {Record<string, unknown>} values for its link */
function row(run, values) {
  const tags = list(run.tags);
  const levels = entries(run.factors).map(([, level]) => level);
  const agent = run.model ?? text(run.script).replace(/^.*\/|\.jsonl$/g, "");
  const hidden = tags.slice(TAGS_SHOWN);
  const rest = h("span", { class: "muted", title: hidden.join(", ") }, `+${hidden.length}`);
  const link = h("a", { href: runLink(run.id, values) }, run.world ?? "no world");
  return h(
    "tr",
    "linked",
    h("td", {}, link, h("small", "mono", run.id)),
    h("td", {}, agent || run.workload, h("small", {}, levels.join(" · ") || run.workload)),
    h("td", { title: run.reason }, pill(run.pending ? "waiting" : run.outcome)),
    h("td", {}, h("div", "tags", tags.slice(0, TAGS_SHOWN).map(tag), hidden.length > 0 && rest)),
    h("td", {}, count(run.events)),
    h("td", {}, duration(elapsed(run))),
    h("td", { title: run.started }, when(run.started)),
  );
}

/** @param {Json[]} runs @param {(run: Json) => Record<string, unknown>} valuesOf */
export function runsTable(runs, valuesOf = () => ({})) {
  const heads = ["Run", "Agent", "Outcome", "Tags", "Events", "Time", "Started"];
  const rows = runs.map((run) => row(run, valuesOf(run)));
  return table(heads, rows, "runs");
}

/** @param {number} offset @param {number} total @param {(offset: number) => void} go */
export function pager(offset, total, go) {
  /** @param {string} words @param {number} to @param {boolean} disabled */
  const step = (words, to, disabled) => h("button", { disabled, click: () => go(to) }, words);
  const range = `${count(offset + 1)}–${count(Math.min(offset + PAGE, total))} of ${count(total)}`;
  return (
    total > PAGE &&
    h(
      "div",
      "pager",
      h("span", "muted", range),
      step("Newer", Math.max(0, offset - PAGE), offset === 0),
      step("Older", offset + PAGE, offset + PAGE >= total),
    )
  );
}

/** @param {Json} facets @param {Record<string, string>} values
 * @param {(changes: Record<string, unknown>) => void} change */
function filters(facets, values, change) {
  return FACETS.map((name) => {
    const chosen = values[name] ?? "";
    const known = entries({ ...(chosen && { [chosen]: 0 }), ...facets[name] }).sort();
    /** @type {[string, string][]} */
    const options = known.map(([value, runs]) => [value, `${value} (${count(runs)})`]);
    if (name === "experiment" && !known.length) return null;
    return menu(name, [["", `Any ${name}`], ...options], chosen, (to) => change({ [name]: to }));
  });
}

/** @param {Json} answer */
function census({ total, matched, unread, facets }) {
  const running = facets.outcome[OUTCOME.RUNNING];
  return [
    matched < total - unread && `${count(matched)} of `,
    plural(total, "run"),
    running && [" · ", h("span", "live-text", `${count(running)} running`)],
    unread > 0 && ` · reading ${count(unread)} more`,
  ];
}

/** Runs with the text anywhere in their logs, each linked to the first event that has it.
 * @param {Visit} visit @param {HTMLElement} card @param {string} q */
async function searchLogs({ signal }, card, q) {
  fill(card, h("p", "waiting", "Searching every log…"));
  const { matches, more } = await get("search", { q }, signal);
  const firsts = new Map(list(matches).map((match) => [match.id, match.seq]));
  /** @param {number} offset */
  const show = async (offset) => {
    const ids = [...firsts.keys()].slice(offset, offset + PAGE).join(",");
    const { runs } = await get("runs", { ids }, signal);
    fill(
      card,
      runsTable(runs, (run) => ({ event: firsts.get(run.id), find: q })),
      pager(offset, firsts.size, show),
      more && h("p", "waiting", `These are the newest ${count(firsts.size)}. There may be more.`),
    );
  };
  if (firsts.size) await show(0);
  else fill(card, empty("No log has this text", "Try a shorter piece of it."));
}

/** @param {Visit} visit */
export function showRuns(visit) {
  const summary = h("span", "muted");
  const menus = h("div", "menus");
  const card = h("div", "card");
  const placeholder = "Search runs. Enter searches their logs";
  const search = h("input", { type: "search", placeholder, "aria-label": "Search runs" });
  let ending = new AbortController();

  /** @param {Record<string, unknown>} changes */
  const change = (changes) =>
    location.replace(`#/runs${query({ ...visit.values(), offset: "", logs: "", ...changes })}`);
  const searchDeeply = () => search.value && change({ q: search.value, logs: 1 });
  const drawMenus = whenChanged(([facets, values]) => fill(menus, filters(facets, values, change)));

  /** @param {Json} answer @param {number} offset */
  function content(answer, offset) {
    if (answer.runs.length)
      return [
        runsTable(answer.runs),
        pager(offset, answer.matched, (to) => change({ offset: to })),
      ];
    if (answer.unread) return h("p", "waiting", "Reading runs…");
    if (answer.total === 0) {
      const advice = "Start one in this folder, and it appears here as it happens.";
      return empty("No runs yet", advice, "agent-cage run ops-desk --script hostile");
    }
    return empty("No run matches", [
      search.value && [h("button", { click: searchDeeply }, "Search inside the logs"), " "],
      h("button", { click: () => location.assign("#/runs") }, "Clear the filters"),
    ]);
  }

  function update() {
    ending.abort();
    ending = new AbortController();
    const signal = AbortSignal.any([visit.signal, ending.signal]);
    const { logs, ...values } = visit.values();
    let isFirst = true;
    const draw = whenChanged(([answer]) => {
      fill(summary, census(answer));
      fill(card, content(answer, Number(values.offset ?? 0)));
    });

    if (document.activeElement !== search) search.value = values.q ?? "";
    menus.hidden = Boolean(logs);
    if (logs) fill(summary, "whose logs have this text");
    poll(signal, visit.report, async () => {
      if (logs) return searchLogs({ ...visit, signal }, card, values.q);
      const answer = await get("runs", { ...values, limit: PAGE }, signal);
      // Drawing a menu again would close it under the reader's hand.
      if (isFirst || !menus.contains(document.activeElement)) drawMenus([answer.facets, values]);
      isFirst = false;
      draw([answer, answer.facets.outcome[OUTCOME.RUNNING] && Date.now()]);
      return answer.unread ? 100 : 1000;
    });
  }

  search.addEventListener("input", () => change({ q: search.value }));
  search.addEventListener("keydown", (event) => event.key === "Enter" && searchDeeply());
  fill(visit.root, heading("Runs", summary), h("div", "toolbar", search, menus), card);
  update();
  return update;
}

/** @param {Visit} visit */
export function showSwarms({ root, signal, report, values }) {
  const card = h("div", "card");
  const offset = Number(values().offset ?? 0);
  const advice = "A swarm is several agents in one world, who can write to each other.";
  const draw = whenChanged(({ runs, matched }) =>
    fill(
      card,
      runs.length
        ? runsTable(runs, () => ({ tab: "swarm" }))
        : empty("No swarms yet", advice, "agent-cage run dev-team"),
      pager(offset, matched, (to) => location.assign(`#/swarms?offset=${to}`)),
    ),
  );

  fill(root, heading("Swarms", h("span", "muted", "Runs of several agents")), card);
  poll(signal, report, async () => {
    draw(await get("runs", { workload: "swarm", offset, limit: PAGE }, signal));
    return 1000;
  });
}
