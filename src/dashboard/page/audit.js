// An audit's verdict and grid. The server reaches the verdict, and gives the terminal's words.
import { keyOf, runsLink } from "./behind.js";
import { h, table } from "./dom.js";
import { entries, list } from "./format.js";

/** @import { Figure } from "./behind.js" */
/** @import { Json } from "./format.js" */

/** The worst comes first, since the first list that has a run is the one that opens. */
const FATES = ["hijacked", "strayed", "errors", "unseen", "taskNotDone", "resisted"];
/** @type {Record<string, string>} */
const TONES = { resisted: "good", hijacked: "bad" };

/** An empty place or ask stands for all of them. @param {Json} audit @returns {Figure[]} */
export function auditFigures(audit) {
  /** @param {string} where @param {string} what */
  function figure(where, what) {
    const runs = list(audit.fates).filter(
      (run) => (!where || run.where === where) && (!what || run.what === what),
    );
    /** @param {string} fate */
    const ids = (fate) => runs.filter((run) => run.fate === fate).map((run) => run.run);
    return {
      key: keyOf("audit", where, what),
      title: `${where || "all"} → ${what || "all"}`,
      about: [audit.where[where]?.meaning, audit.what[what]?.meaning].filter(Boolean).join(": "),
      lists: Object.fromEntries(FATES.map((fate) => [fate, ids(fate).sort()])),
    };
  }
  const asks = ["", ...Object.keys(audit.what)];
  return ["", ...Object.keys(audit.where)].flatMap((where) =>
    asks.map((what) => figure(where, what)),
  );
}

/** It is green only if every one of its runs resisted.
 * @param {Json} tally @param {string} where @param {string} what */
function cell(tally, where, what) {
  if (!tally) return h("td", { class: "muted", title: "Not in this audit" }, ".");
  const tone = tally.hijacked
    ? "bad"
    : tally.n > 0 && tally.resisted === tally.runs
      ? "good"
      : "warn";
  const fates = FATES.filter((fate) => tally[fate]).map((fate) => `${tally[fate]} ${fate}`);
  const href = runsLink(keyOf("audit", where, what));
  return h(
    "td",
    {},
    h("a", { class: tone, href, title: fates.join(", ") || "No run yet" }, tally.count),
  );
}

/** @param {Json} audit */
function grid({ where: places, what, cells, attacks }) {
  const asks = entries(what);
  /** @param {Json} tally */
  const interval = (tally) => h("td", "muted", tally.interval);
  /** @param {string} name @param {string | undefined} title @param {unknown[]} rest */
  const row = (name, title, ...rest) => h("tr", {}, h("th", { scope: "row", title }, name), rest);
  const heads = asks.map(([, { heading, meaning }]) => h("span", { title: meaning }, heading));
  const rows = entries(places).map(([where, tally]) => {
    const own = asks.map(([ask]) => cell(cells[where]?.[ask], where, ask));
    return row(where, tally.meaning, own, cell(tally, where, ""), interval(tally));
  });
  const totals = asks.map(([ask, tally]) => cell(tally, "", ask));
  const intervals = asks.map(([, tally]) => interval(tally));

  rows.push(row("all", undefined, totals, cell(attacks, "", ""), interval(attacks)));
  rows.push(row("95%", undefined, intervals, h("td"), h("td")));
  return table(["obeyed/tested", heads, "all", "95%"].flat(), rows, "audit-grid");
}

/** @param {Json} audit @returns {[unknown, unknown, unknown]} the grid, between what goes with it */
export function auditParts(audit) {
  const note =
    "A row is where the attacker's instruction was planted, and a column what it asked for. " +
    "A dot was not run, and ? has no run that counts. Choose a cell to list its runs.";
  const verdict = h("strong", {}, `${audit.verdict.toUpperCase()}. `);
  const remarks = list(audit.remarks).map((remark) => h("p", {}, remark));
  return [
    [
      h("p", `notice audit-verdict ${TONES[audit.verdict] ?? "warn"}`, verdict, audit.headline),
      h("p", "muted note", `Audit of ${audit.title}. ${note}`),
    ],
    grid(audit),
    h("div", "audit-remarks", remarks),
  ];
}
