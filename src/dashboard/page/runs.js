// The list of runs, and that of swarms.
import { changed, checkKeys, checkValue, path, position } from "./address.js";
import { get, poll } from "./api.js";
import { OUTCOME } from "./constants.js";
import { empty, fill, h, heading, whenChanged } from "./dom.js";
import { count, list, plural } from "./format.js";
import { STAGE_NAMES } from "./journey.js";
import { inOrder, showMenus } from "./menus.js";
import { fillInPlace } from "./place.js";
import { PAGE, pager, runsTable } from "./table.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */
/** @import { Menu } from "./menus.js" */

const FACETS = ["world", "workload", "outcome", "check", "secret", "tag", "experiment"];
const PAGING = ["first", "offset"];
const OFFSET_LIMIT = 2 ** 31;
const FIRST_PAGE = { first: "", offset: "" };

/** @param {Json} answer @param {Record<string, string>} values @returns {Menu[]} */
function filters({ facets, counts }, values) {
  /** @param {string} name @param {string} value */
  const words = (name, value) =>
    name === "check"
      ? value.replace(/=(\w+)$/, ": $1")
      : name === "secret"
        ? `secret ${value}`
        : value;

  return FACETS.filter((name) => values[name] || Object.keys(facets[name]).length).map((name) => {
    const chosen = values[name] ?? "";
    const runs = { ...(chosen && { [chosen]: 0 }), ...counts[name] };
    /** @type {[string, string][]} */
    const options = inOrder(Object.keys(runs))
      .filter(Boolean)
      .map((value) => [value, `${words(name, value)} (${count(runs[value])})`]);
    return {
      label: name,
      options: [["", `Any ${name}`], ...options],
      chosen,
      choose: (to) => location.replace(changed({ ...FIRST_PAGE, [name]: to })),
    };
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

/** Asks for a page of the runs with the text anywhere in their logs.
 * @param {Record<string, string>} values @param {AbortSignal} signal */
async function searchLogs(values, signal) {
  const { matches, ...found } = await get("search", { ...values, ...FIRST_PAGE }, signal);
  const offset = position("offset", matches.length);
  const page = list(matches).slice(offset, offset + PAGE);
  const ids = page.map((match) => match.id).join(",");
  let [runs, unread] = [[], Infinity];
  // A match may be among the runs that the list has not read yet.
  while (unread && runs.length < page.length)
    ({ runs, unread } = await get("runs", { ids }, signal));
  const seqs = Object.fromEntries(page.map((match) => [match.id, match.seq]));
  return { ...found, runs, seqs, offset, matched: matches.length };
}

/** A page is named by its first run, so that it stands still while new runs come.
 * @param {Json} answer */
function pages({ offset, matched, seqs, newer, older }) {
  /** @param {number} to */
  const from = (to) => (seqs ? { offset: to || "" } : { first: to > offset ? older : newer });
  return pager(offset, matched, (to) => changed({ ...FIRST_PAGE, ...from(to) }));
}

class RunList {
  /** @type {Json} */
  answer;
  /** @type {string[]} */
  superseded = [];
  ending = new AbortController();
  page = "";
  summary = h("span", "muted");
  menus = h("div", "menus");
  card = h("div", { class: "card", tabindex: -1 }, h("p", "waiting", "Reading runs…"));
  search = h("input", {
    type: "search",
    placeholder: "Search runs. Enter searches their logs",
    "aria-label": "Search runs",
    input: () => this.find(""),
    keydown: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && this.find("1"),
  });

  /** @param {Visit} visit @param {boolean} ofSwarms */
  constructor(visit, ofSwarms) {
    this.visit = visit;
    this.ofSwarms = ofSwarms;
    this.followSuperseded();
  }

  /** @param {string} logs whether to look inside them */
  find(logs) {
    const q = this.search.value;
    location.replace(changed({ ...FIRST_PAGE, q, logs: q && logs }));
  }

  /** Only a reading of all runs can tell, so the list does not wait for it. */
  followSuperseded() {
    const { signal } = this.visit;
    let known = "";
    const step = async () => {
      const { runs, total, facets } = this.answer ?? {};
      const state = `${total} ${facets?.outcome[OUTCOME.RUNNING]}`;
      if (state === known || !list(runs).some((run) => run.experiment)) return 200;
      this.superseded = (await get("superseded", {}, signal)).superseded;
      known = state;
      this.draw();
      return 2000;
    };
    poll(signal, () => {}, step);
  }

  nothing() {
    const { total, unread, matched, seqs } = this.answer;
    /** @param {string} words @param {() => void} click */
    const button = (words, click) => [h("button", { click }, words), " "];
    const clear = button("Clear the filters", () => location.assign(path()));

    if (unread) return h("p", "waiting", "Reading runs…");
    if (matched) {
      const back = button("Go to the newest", () => location.assign(changed(FIRST_PAGE)));
      return empty("No runs this far back", back);
    }
    if (seqs) return empty("No log has this text", ["Try a shorter piece of it. ", clear]);
    if (this.ofSwarms) {
      const advice = "A swarm is several agents in one world, who can write to each other.";
      return empty("No swarms yet", advice, "agent-cage run dev-team");
    }
    if (total === 0) {
      const advice = "Start one in this folder, and it appears here as it happens.";
      return empty("No runs yet", advice, "agent-cage run ops-desk --script hostile");
    }
    const deeper = this.search.value && button("Search inside the logs", () => this.find("1"));
    return empty("No run matches", [deeper, clear]);
  }

  drawCard = whenChanged(([answer, superseded, { q, check }]) => {
    const { runs, seqs, more, matched } = answer;
    /** @param {Json} run */
    const valuesOf = (run) =>
      this.ofSwarms ? { tab: "swarm" } : seqs ? { event: seqs[run.id], find: q } : {};
    const options = { valuesOf, superseded, check: check?.replace(/=\w+$/, "") };
    fillInPlace(
      this.card,
      runs.length ? [runsTable(runs, options), pages(answer)] : this.nothing(),
      more && h("p", "waiting", `These are the newest ${count(matched)}. There may be more.`),
    );
  });

  draw() {
    const { answer } = this;
    if (!answer) return;
    const isTicking = list(answer.runs).some((run) => run.outcome === OUTCOME.RUNNING);
    const found = `${plural(answer.matched, "run")} with this text in the log`;
    fill(this.summary, answer.seqs ? found : census(answer));
    showMenus(this.menus, filters(answer, this.visit.values()));
    this.drawCard([answer, this.superseded, this.visit.values(), isTicking && Date.now()]);
  }

  /** @param {AbortSignal} signal */
  async refresh(signal) {
    const { logs, ...values } = this.visit.values();
    const fixed = { limit: PAGE, ...(this.ofSwarms && { workload: "swarm" }) };
    checkKeys(this.ofSwarms ? PAGING : [...FACETS, "q", logs ? "logs" : "ids", ...PAGING]);
    checkValue("secret", [...STAGE_NAMES, "undecided"]);
    position("offset", OFFSET_LIMIT);
    this.answer = await (logs
      ? searchLogs(values, signal)
      : get("runs", { ...values, ...fixed }, signal));
    this.draw();
    if (!logs) return this.answer.unread ? 100 : 1000;
  }

  /** Follows the address. */
  update() {
    const { q, logs, first, offset } = this.visit.values();
    const page = `${first} ${offset}`;
    this.ending.abort();
    this.ending = new AbortController();
    this.answer = null;
    const signal = AbortSignal.any([this.visit.signal, this.ending.signal]);

    if (document.activeElement !== this.search) this.search.value = q ?? "";
    if (logs) fill(this.summary, "Searching every log…");
    if (page !== this.page) scrollTo(0, 0);
    if (page !== this.page && this.card.contains(document.activeElement))
      this.card.focus({ preventScroll: true });
    this.page = page;
    poll(signal, this.visit.report, () => this.refresh(signal));
  }
}

/** @param {Visit} visit */
export function showRuns(visit) {
  const view = new RunList(visit, false);
  const toolbar = h("div", "toolbar", view.search, view.menus);
  fill(visit.root, heading("Runs", view.summary), toolbar, view.card);
  view.update();
  return () => view.update();
}

/** @param {Visit} visit */
export function showSwarms(visit) {
  const view = new RunList(visit, true);
  fill(visit.root, heading("Swarms", h("span", "muted", "Runs of several agents")), view.card);
  view.update();
  return () => view.update();
}

/** For a run's own page. It stays empty unless that is so. @param {Visit} visit @param {Json} run */
export function supersededNotice({ signal }, run) {
  const notice = h("p", "notice");
  const words =
    "Superseded: another try of this run counts in its experiment, and this one does not.";
  if (run.start?.experiment)
    get("superseded", {}, signal).then(
      ({ superseded }) => fill(notice, superseded.includes(run.id) && words),
      () => {},
    );
  return notice;
}
