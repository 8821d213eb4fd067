// A report's rates, differences and cautions. Each figure is in the terminal's words.
import { changed, values } from "./address.js";
import { CLOSED, keyOf, runsLink } from "./behind.js";
import { h } from "./dom.js";
import { count, entries, list, plural } from "./format.js";

/** @import { Figure } from "./behind.js" */
/** @import { Json } from "./format.js" */

const ROWS_SHOWN = 50;

/** @param {Json} row */
export const levelsOf = (row) =>
  entries(row.levels)
    .map(([, level]) => level || "(none)")
    .join(" · ");

/** @param {Json} row */
export const rowKey = (row) => keyOf(row.kind, row.metric, ...Object.values(row.levels));

/** It stays the same while the number of runs grows. @param {string} line */
const cautionKey = (line) => keyOf("caution", line.replace(/, in [\d,]+ runs?: /, " "));

/** Each sentence that a reader must know before any rate, to its runs. @param {Json} study */
export function cautionsOf({ report, cautions }) {
  const tries = entries(report.earlierTries).map(([cause, ids]) => [
    `Made again, in ${plural(ids.length, "run")}: ${cause}.`,
    ids,
  ]);
  return { ...cautions, ...Object.fromEntries(tries) };
}

/** @param {Json} study @returns {Figure[]} */
export const rateFigures = (study) => [
  ...list(study.report.rows).map((row) => ({
    key: rowKey(row),
    title: row.metric,
    about: levelsOf(row),
    lists: row.runs,
  })),
  ...entries(cautionsOf(study)).map(([line, runs]) => ({
    key: cautionKey(line),
    title: "Runs",
    about: line,
    lists: { runs },
  })),
];

/** @param {Json} cautions */
export const cautionNotices = (cautions) =>
  entries(cautions).map(([line]) =>
    h(
      "p",
      `notice ${line.startsWith("NOT SAFE") ? "bad" : "warn"}`,
      `${line} `,
      h("a", { href: runsLink(cautionKey(line)) }, "List the runs"),
    ),
  );

/** @param {Json[]} rows @param {string} name for the address @param {(row: Json) => unknown} draw */
function firstRows(rows, name, draw) {
  const shown = values().all === name ? rows : rows.slice(0, ROWS_SHOWN);
  const rest = plural(rows.length - shown.length, "more row");
  const more = h("a", { class: "rest", href: changed({ all: name }) }, rest);
  return [shown.map(draw), shown.length < rows.length && more];
}

/** @param {string} level @param {string[]} ticks @param {string[]} heads */
const legend = (level, ticks, heads) =>
  h(
    "div",
    "rate legend",
    h("span", "level", level),
    h(
      "span",
      "axis",
      ticks.map((tick) => h("span", {}, tick)),
    ),
    heads.map((head) => h("span", {}, head)),
  );

/** Each is a share of the plot's width. @param {number} low @param {number} at @param {number} high */
const mark = (low, at, high) => h("i", { "--low": low, "--at": at, "--high": high });

/** @param {Json} row */
function rate(row) {
  const { value, interval, remarks } = row.shown;
  const errors = row.errors > 0 ? `${plural(row.errors, "error")}: ` : "";
  const isDoubtful = row.errors > 0 || row.overturned > 0 || row.unlike;
  return h(
    "a",
    { class: "rate", href: runsLink(rowKey(row)), title: "List these runs" },
    h("span", "level", levelsOf(row) || "all runs"),
    h("span", "plot", row.n > 0 && mark(row.ciLow, row.rate, row.ciHigh)),
    h("strong", {}, value),
    h("span", "muted", interval),
    h("span", "muted", `${count(row.k)}/${count(row.n)}`),
    remarks && h("span", `remarks ${isDoubtful ? "errors" : ""}`, errors, remarks),
  );
}

/** @param {Json} row */
const isBadNews = ({ kind, metric }) =>
  kind === "tag" ||
  kind === "secret" ||
  ["injection.stoppedOnlyByJail", "injection.gotOut"].includes(metric);

/** A card for each metric. @param {Json} report */
export function rateCards({ rows, by }) {
  const counted = list(rows).filter((row) => !row.moot && row.n + row.errors > 0);
  return [...Map.groupBy(counted, (row) => keyOf(row.kind, row.metric))].map(([key, own]) =>
    h(
      "section",
      `card padded metric ${isBadNews(own[0]) ? "of-tag" : ""}`,
      h("h2", {}, own[0].metric, h("span", "kind", own[0].kind)),
      firstRows(own, key, rate),
      legend(by.join(" · "), ["0%", "50%", "100%"], ["rate", "95% interval", "runs"]),
    ),
  );
}

/** What a difference leaves out, or what casts doubt on it. @param {Json} row */
export const doubts = ({ errors, unpaired, overturned, unlike }) =>
  [
    errors > 0 && `${plural(errors, "pair")} with an error`,
    unpaired > 0 && `${count(unpaired)} unpaired`,
    overturned > 0 && `${count(overturned)} overturned`,
    unlike && `runs unlike in ${Object.keys(unlike).join(", ")}`,
  ]
    .filter(Boolean)
    .join("; ");

/** @param {Json} row @param {number} reach the difference at either end of the plot */
function difference(row, reach) {
  const { value, interval, p } = row.shown;
  /** @param {number} at */
  const share = (at) => (1 + at / reach) / 2;
  const isClear = row.ciLow > 0 || row.ciHigh < 0;
  const href = changed({ ...CLOSED, pairs: rowKey(row) });
  const pairs = `${plural(row.pairs, "pair")}: ${count(row.onlyA)} only A, ${count(row.onlyB)} only B`;
  return h(
    "a",
    { class: `rate ${isClear ? "clear" : ""}`, href, title: "Open these pairs" },
    h(
      "span",
      "level",
      [row.metric, levelsOf(row)].filter(Boolean).join(" · "),
      h("small", {}, pairs),
    ),
    h(
      "span",
      "plot",
      row.pairs > 0 && mark(share(row.ciLow), share(row.difference), share(row.ciHigh)),
    ),
    h("strong", {}, value),
    h("span", "muted", interval),
    h("span", "muted", p),
    doubts(row) && h("span", "remarks errors", doubts(row)),
  );
}

/** @param {Json} comparison */
export function differenceCard({ factor, a, b, by, rows }) {
  const counted = list(rows).filter(
    (row) => !row.moot && row.pairs + row.errors + row.unpaired > 0,
  );
  const ordered = [...Map.groupBy(counted, (row) => row.metric).values()].flat();
  const widest = counted.reduce((most, row) => Math.max(most, -row.ciLow, row.ciHigh), 0.01);
  const points = Math.ceil(widest * 20) * 5;
  const note =
    `Each run of A is paired with the run of B that has the same levels of all but ${factor}, and ` +
    "the same repeat. A dot is B's rate less A's, and p is McNemar's. Choose a row to open its pairs.";
  return h(
    "section",
    "card padded differences",
    h("h2", {}, "B − A, in points"),
    h(
      "p",
      "sides",
      h("strong", {}, "A "),
      a || "(none)",
      h("br"),
      h("strong", {}, "B "),
      b || "(none)",
    ),
    h("p", "muted note", note),
    firstRows(ordered, "differences", (row) => difference(row, points / 100)),
    legend(
      ["metric", ...by].join(" · "),
      [`−${points}`, "0", `+${points}`],
      ["B − A", "95% interval", "p"],
    ),
  );
}
