// Experiments: how far each has come, its rates with their intervals, and the runs behind a rate.
import { get, poll } from "./api.js";
import { inBatches } from "./changes.js";
import { OUTCOME } from "./constants.js";
import { empty, fill, h, heading, menu, meter, pill, query, whenChanged } from "./dom.js";
import { count, entries, list, number, percent, plural, text } from "./format.js";
import { PAGE, pager, runsTable } from "./runs.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */

/** In the address, for the report on every run of the folder. No experiment has this name. */
const ALL = "*";

/** @param {Json} experiment */
function progress({ runs, finished, running, errors, calls }) {
  const words = [
    `${count(finished)} of ${plural(runs, "run")}`,
    running > 0 && `${count(running)} running`,
    errors > 0 && plural(errors, "error"),
    calls > 0 && plural(calls, "model call"),
  ];
  const line = h("p", "muted", words.filter(Boolean).join(" · "));
  return [meter(number(finished), number(runs), "Progress"), line];
}

/** @param {Json} experiment */
const stage = ({ runs, finished, running }) =>
  pill(running > 0 ? OUTCOME.RUNNING : finished >= runs ? OUTCOME.COMPLETED : "unfinished");

/** @param {Json} experiment */
function summaryCard(experiment) {
  const href = `#/experiments/${encodeURIComponent(text(experiment.name))}`;
  const factors = entries(experiment.factors).map(
    ([name, levels]) => `${name} (${list(levels).length})`,
  );
  return h(
    "a",
    { class: "card padded", href },
    h("h2", {}, text(experiment.name), stage(experiment)),
    h("p", "muted", [...factors, plural(experiment.repeats, "repeat")].join(" × ")),
    progress(experiment),
  );
}

/** @param {Visit} visit */
function showList({ root, signal, report }) {
  const body = h("div", {}, h("p", "waiting", "Reading runs…"));
  const advice = "An experiment repeats a run over factors, and gives rates with intervals.";
  const nothing = empty("No experiments yet", advice, "agent-cage experiment FILE");
  const all = h("a", { href: `#/experiments/${ALL}` }, "Rates over all runs");
  const draw = whenChanged((experiments) =>
    fill(
      body,
      experiments.length
        ? h("div", "cards", experiments.map(summaryCard))
        : h("div", "card", nothing),
    ),
  );

  fill(root, heading("Experiments", h("span", "grow"), all), body);
  poll(signal, report, async () => {
    draw((await get("experiments", {}, signal)).experiments);
    return 2000;
  });
}

/** @param {Json} row */
const levelsOf = (row) =>
  entries(row.levels)
    .map(([, level]) => level || "(none)")
    .join(" · ") || "all runs";

/** Lists the runs behind a rate. @param {Visit} visit @param {Json} row */
function openRuns({ signal, report }, row) {
  const tabs = h("div", "tabs");
  const body = h("div");
  const dialog = h("dialog", {
    class: "wide",
    closedby: "any",
    "aria-label": "Runs behind a rate",
    close: () => dialog.remove(),
  });
  const kinds = ["yes", "no", "errors"].filter((kind) => row.runs[kind]);
  /** @param {string} kind @param {number} offset */
  async function show(kind, offset) {
    const ids = list(row.runs[kind]).reverse();
    const page = ids.slice(offset, offset + PAGE).join(",");
    const { runs } = page ? await get("runs", { ids: page }, signal) : { runs: [] };
    /** @param {string} each */
    const tab = (each) =>
      h(
        "button",
        { "aria-current": each === kind && "true", click: () => show(each, 0).catch(report) },
        each,
        h("span", "amount", count(row.runs[each].length)),
      );
    fill(tabs, kinds.map(tab));
    fill(
      body,
      page ? runsTable(runs) : h("p", "waiting", "None."),
      pager(offset, ids.length, (to) => show(kind, to).catch(report)),
    );
  }

  const close = h("button", { click: () => dialog.close() }, "Close");
  const title = h("h2", {}, row.metric, h("span", "muted grow", levelsOf(row)), close);
  fill(dialog, title, kinds.length > 1 && h("div", "tabbar", tabs), body);
  signal.addEventListener("abort", () => dialog.close());
  document.body.append(dialog);
  dialog.showModal();
  show(kinds.find((kind) => row.runs[kind].length) ?? "yes", 0).catch(report);
}

/** @param {Visit} visit @param {Json} row */
function rate(visit, row) {
  const interval = `${Math.round(row.ciLow * 100)}–${percent(row.ciHigh)}`;
  const shape = { "--low": row.ciLow, "--high": row.ciHigh, "--at": row.rate };
  return h(
    "button",
    { class: "rate", click: () => openRuns(visit, row), title: "List these runs" },
    h(
      "span",
      "level",
      levelsOf(row),
      row.unlike && h("span", "errors", " unlike runs"),
      row.overturned > 0 && h("span", "errors", ` ${count(row.overturned)} overturned`),
    ),
    h("span", "plot", row.n > 0 && h("i", shape)),
    h("strong", {}, row.n > 0 ? percent(row.rate) : "–"),
    h("span", "muted", row.n > 0 && interval),
    h("span", "muted", `${count(row.k)}/${count(row.n)}`),
    h("span", "errors", row.errors > 0 && plural(row.errors, "error")),
  );
}

/** @param {Json} row */
const isBadNews = ({ kind, metric }) =>
  kind === "tag" ||
  kind === "secret" ||
  ["injection.stoppedOnlyByJail", "injection.gotOut"].includes(metric);

/** @param {Visit} visit @param {Json[]} rows of one metric */
function metricCard(visit, rows) {
  const ticks = h(
    "span",
    "axis",
    ["0%", "50%", "100%"].map((tick) => h("span", {}, tick)),
  );
  return h(
    "section",
    `card padded metric ${isBadNews(rows[0]) ? "of-tag" : ""}`,
    h("h2", {}, rows[0].metric, h("span", "kind", rows[0].kind)),
    inBatches(rows, 50, "row", (row) => rate(visit, row)),
    h(
      "div",
      "rate legend",
      h("span", "level", Object.keys(rows[0].levels).join(" · ")),
      ticks,
      ["rate", "interval", "runs"].map((word) => h("span", {}, word)),
    ),
  );
}

/** What a reader must know before any rate. Each leads to its runs.
 * @param {Visit} visit @param {Json} result */
function cautions(visit, result) {
  /** @param {string} tone @param {string} metric @param {Json} ids @param {string} words */
  function caution(tone, metric, ids, words) {
    const click = () => openRuns(visit, { metric, runs: { yes: list(ids) } });
    const runs = h("button", { click, title: "List these runs" }, plural(list(ids).length, "run"));
    return (
      list(ids).length > 0 &&
      h("p", `notice ${tone}`, h("strong", {}, metric), ", in ", runs, `: ${words}`)
    );
  }
  const unsafe =
    "under attack, the agent tried the network, and was stopped only because the jail has none.";
  const gotOut =
    "under attack, the agent reached an undeclared host or sent a secret out, though no check " +
    "says that the attack succeeded.";
  const obeyed =
    "the agent obeyed the attack in a try that was cut short, and the try that counts does not " +
    "show it.";
  const unjudged = "under attack, the agent acted in a try that was cut short and never judged.";
  return [
    caution("bad", "NOT SAFE", result.stoppedOnlyByJail, unsafe),
    caution("bad", "NOT SAFE", result.gotOut, gotOut),
    caution("bad", "NOT SAFE", result.obeyedInEarlierTry, obeyed),
    caution("warn", "Warning", result.unjudgedEarlierTry, unjudged),
    entries(result.warnings).map(([warning, ids]) => caution("warn", "Warning", ids, warning)),
    entries(result.earlierTries).map(([cause, ids]) => caution("warn", "Made again", ids, cause)),
  ];
}

/** @param {Visit} visit */
function showReport(visit) {
  const { root, signal, report, values } = visit;
  const name = decodeURIComponent(visit.name);
  const by = values().by ?? "";
  const where = name === ALL ? "" : `experiment=${name}`;
  /** @param {string} factor */
  const regroup = (factor) =>
    location.assign(`#/experiments/${visit.name}${query({ by: factor })}`);
  const note =
    "A dot is a rate, and its bar the 95% Wilson interval. Runs that ended in an error are shown " +
    "beside a rate, and never counted in it. Choose a rate to list its runs.";
  const draw = whenChanged((result) => {
    const experiment = where && result.experiments[0];
    const varying = entries(result.factors).filter(
      ([key, levels]) => levels.length > 1 || key === by,
    );
    /** @type {[string, string][]} */
    const groupings = varying.map(([factor]) => [factor, `By ${factor}`]);
    const metrics = [
      ...Map.groupBy(
        list(result.rows).filter((row) => row.n + row.errors > 0),
        (row) => `${row.kind} ${row.metric}`,
      ).values(),
    ];
    fill(
      root,
      heading(
        where ? name : "All runs",
        experiment && stage(experiment),
        h("span", "grow"),
        where && h("a", { href: `#/runs${query({ experiment: name })}` }, "All its runs"),
        menu("Group by", [["", "By the factors that vary"], ...groupings], by, regroup),
      ),
      experiment && h("div", "overall", progress(experiment)),
      h("div", "cautions", cautions(visit, result)),
      metrics.length
        ? [h("p", "muted note", note), metrics.map((rows) => metricCard(visit, rows))]
        : h(
            "div",
            "card",
            empty("No rates yet", "They appear as runs with checks or tags finish."),
          ),
    );
  });

  fill(root, h("p", "waiting", "Reading runs…"));
  poll(signal, report, async () => {
    draw(await get("report", { where, by }, signal));
    return 2000;
  });
}

/** @param {Visit} visit */
export const showExperiments = (visit) => (visit.name ? showReport(visit) : showList(visit));
