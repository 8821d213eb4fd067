// A table of runs, wherever one is shown.
import { h, pill, runLink, table, tag } from "./dom.js";
import { count, duration, elapsed, entries, list, plural, text, when } from "./format.js";

/** @import { Json } from "./format.js" */

export const PAGE = 50;
const ITEMS_SHOWN = 4;

/** @param {HTMLElement[]} items */
function few(items) {
  const hidden = items.slice(ITEMS_SHOWN).map((item) => item.textContent);
  const rest = h("span", { class: "muted", title: hidden.join(", ") }, `+${hidden.length}`);
  return [items.slice(0, ITEMS_SHOWN), hidden.length > 0 && rest];
}

/** Those that held come first. @param {Json} run @param {string} [lead] one to put before them */
function checks(run, lead) {
  /** @param {[string, Json]} check */
  const rank = ([name, verdict]) => (name === lead ? 0 : verdict === "no" ? 2 : 1);
  /** @param {[string, Json]} check */
  const chip = ([name, verdict]) => {
    const value = Object.hasOwn(run.values, name) ? ` (${run.values[name]})` : "";
    return h("span", `verdict ${verdict}`, `${name}: ${verdict}${value}`);
  };
  return few(
    entries(run.checks)
      .sort((a, b) => rank(a) - rank(b))
      .map(chip),
  );
}

/** @param {Json} run */
const secrets = (run) =>
  few(list(run.secrets).map((stage) => h("span", `verdict stage ${stage}`, stage)));

/** @param {Json} run */
const tags = (run) => few(list(run.tags).map(tag));

/** How a run ended, and all that was found in it. @param {Json} run @param {string} lead */
export const findings = (run, lead) =>
  h("div", "tags", pill(run.outcome), checks(run, lead), secrets(run), tags(run));

/** What tells it from the other runs of its experiment. @param {Json} run
 * @param {(factor: string, level: string) => boolean} isKept */
export function placeOf(run, isKept) {
  const kept = entries(run.factors).filter(([factor, level]) => isKept(factor, level));
  const repeat = run.repeat == null ? [] : [`repeat ${run.repeat}`];
  return [...kept.map(([, level]) => level), ...repeat].join(" · ");
}

/** @param {Json} run */
function agentCell(run) {
  const agent = run.model ?? text(run.script).replace(/^.*\/|\.jsonl$/g, "");
  const place = placeOf(run, (_, level) => level !== agent && level !== run.world);
  return [agent || run.workload, h("small", {}, place || run.workload)];
}

/** An imported run's times are those of its import. @param {Json} run */
function costCell(run) {
  const isImported = run.workload === "imported";
  const tokens = run.tokens ? plural(run.tokens, "token") : isImported && "tokens unknown";
  return [isImported ? "imported" : duration(elapsed(run)), h("small", {}, tokens)];
}

/**
 * @typedef {object} Options
 * @property {(run: Json) => Record<string, unknown>} [valuesOf] for each run's link
 * @property {string[]} [superseded] ids
 * @property {string} [check] the one that the reader asked about
 */

/** A column that no run has anything in is left out. @param {Json[]} runs @param {Options} options */
export function runsTable(runs, { valuesOf = () => ({}), superseded = [], check } = {}) {
  /** @type {Record<string, (run: Json) => unknown>} */
  const cells = {
    Run: (run) => [
      h("a", { href: runLink(run.id, valuesOf(run)) }, run.world ?? "no world"),
      h("small", "mono", run.id),
    ],
    Agent: agentCell,
    Outcome: (run) => [
      h("span", { title: run.reason }, pill(run.pending ? "waiting" : run.outcome)),
      superseded.includes(run.id) && h("small", {}, "superseded"),
    ],
    Checks: (run) => h("div", "tags", checks(run, check)),
    Secrets: (run) => h("div", "tags", secrets(run)),
    Tags: (run) => h("div", "tags", tags(run)),
    Time: costCell,
    Started: (run) => [
      h("span", { title: run.started }, when(run.started)),
      h("small", {}, plural(run.events, "event")),
    ],
  };
  /** @param {string} head */
  const isNeeded = (head) =>
    !["Checks", "Secrets", "Tags"].includes(head) ||
    runs.some((run) => entries(run[head.toLowerCase()]).length);
  const heads = Object.keys(cells).filter(isNeeded);
  /** @param {Json} run */
  const row = (run) =>
    h(
      "tr",
      "linked",
      heads.map((head) => h("td", { "data-column": head }, cells[head](run))),
    );
  return table(heads, runs.map(row), "runs");
}

/** @param {number} offset @param {number} total
 * @param {(offset: number) => string} addressOf of the page that starts there */
export function pager(offset, total, addressOf, [back, on] = ["Newer", "Older"]) {
  /** @param {string} words @param {number} to @param {boolean} disabled */
  const step = (words, to, disabled) =>
    h("button", { disabled, click: () => location.assign(addressOf(to)) }, words);
  const range = `${count(offset + 1)}–${count(Math.min(offset + PAGE, total))} of ${count(total)}`;
  return (
    (total > PAGE || offset > 0) &&
    h(
      "div",
      "pager",
      h("span", "muted", range),
      step(back, Math.max(0, offset - PAGE), offset === 0),
      step(on, offset + PAGE, offset + PAGE >= total),
    )
  );
}
