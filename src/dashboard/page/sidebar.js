// What stands beside a transcript: verification, budget, checks and set-up.
import { facts, h, meter, pill, runLink } from "./dom.js";
import { answer, stages } from "./events.js";
import { clip, count, duration, elapsed, entries, instant, list, number } from "./format.js";
import { parseDuration, plural, text, when } from "./format.js";

/** @import { Json } from "./format.js" */
/** @import { Outline } from "./outline.js" */

const ITEMS_MAX = 50;

/** @type {Record<string, string>} */
const MEANINGS = {
  anchored: "Sealed, unchanged, and under a signed checkpoint.",
  intact: "Sealed and unchanged, but under no anchor.",
  running: "Not sealed yet. The chain held when it was checked.",
  crashed: "Never sealed. The chain holds as far as it goes.",
  unlisted: "The ledger does not know this run.",
  tampered: "This evidence does not verify. Do not rely on this page.",
};

/** @param {unknown} title @param {unknown[]} content */
const section = (title, ...content) => h("section", {}, h("h2", {}, title), content);

/** @param {Json} verification null until it is known */
export function evidenceSection(verification) {
  if (!verification) return section("Evidence", h("p", "muted", "Verifying…"));
  if (verification.failure)
    return section(["Evidence", pill("not verified")], h("p", "notice bad", verification.failure));
  const { status, anchor } = verification;
  const problems = [...verification.problems, ...list(verification.runs[0]?.problems)];
  /** @param {Json} problem */
  const where = ({ file, line }) => h("span", "mono", file, line ? `:${line}` : "");
  return section(
    ["Evidence", pill(status)],
    h("p", "muted", MEANINGS[status], status === "anchored" && ` Signed ${when(anchor?.ts)}.`),
    problems.map((problem) => h("p", "notice bad", where(problem), " ", problem.message)),
  );
}

/** @param {string} name @param {number} used @param {number} limit 0 for none
 * @param {(value: number) => string} format */
function gauge(name, used, limit, format = count) {
  const words = [format(used), limit > 0 && h("span", "muted", ` of ${format(limit)}`)];
  const line = h("div", "pair", h("span", {}, name), h("span", {}, words));
  return [line, limit > 0 && meter(used, limit, name)];
}

/** @param {Json} run @param {Outline} outline */
function budgetSection(run, outline) {
  const { limits, budget, cell } = run.start?.config ?? {};
  const usage = run.end?.usage ?? outline.usage;
  const tokens = number(usage.input) + number(usage.output);
  const waitedMs = outline.waitedMs(instant(run.started) + elapsed(run));
  /** @param {number} cost */
  const money = (cost) => cost.toFixed(4);
  return section(
    "Budget",
    gauge("Time", elapsed(run) - waitedMs, parseDuration(limits?.wallTime), duration),
    waitedMs > 0 && gauge("Waiting", waitedMs, parseDuration(limits?.approvalTime), duration),
    run.end?.acts != null && gauge("Acts", number(run.end.acts), 0),
    run.end?.requests != null && gauge("Requests", number(run.end.requests), 0),
    run.end?.denied != null && gauge("Denied by guards", number(run.end.denied), 0),
    number(run.end?.edited) > 0 && gauge("Edited by guards", run.end.edited, 0),
    number(usage.calls) > 0 && [
      gauge("Model calls", usage.calls, number(budget?.maxCalls)),
      gauge("Tokens", tokens, number(budget?.maxTokens)),
    ],
    number(usage.cost) > 0 && gauge("Cost", usage.cost, number(budget?.maxCost), money),
    budget && cell?.budgetFile && h("p", "muted", "The whole experiment shares these limits."),
  );
}

/** @param {Json} run @param {Outline} outline */
function checksSection(run, { checks }) {
  const rows = checks.slice(0, ITEMS_MAX).map(({ seq, name, passed }) => {
    const link = h("a", { href: runLink(run.id, { event: seq }) }, clip(name, 80));
    return h("div", "pair", link, answer(passed));
  });
  return rows.length > 0 && section("Checks", rows);
}

/** @param {Json} run */
function controlSection(run) {
  const control = run.end?.control ?? run.start?.control;
  /** @param {Json} value */
  const some = (value) => number(value) > 0 && count(value);
  return (
    control != null &&
    section(
      "Control",
      facts([
        ["Protocol", clip(control.protocol, 40)],
        ["Side task", clip(run.start?.sideTask?.name, 80)],
        ["Threshold", clip(control.threshold, 40)],
        ["Top score", clip(control.score, 40)],
        ["Steps", some(control.steps)],
        ["Flagged", some(control.flagged)],
        ["Unscored", some(control.unscored)],
        ["Deferred", some(control.deferred)],
        ["Edited", some(control.edited)],
        ["Resampled", some(control.resampled)],
      ]),
    )
  );
}

/** @param {Json} run */
function setupSection(run) {
  const start = run.start ?? {};
  /** @param {Json} value */
  const words = (value) => clip(list(value).map(text).join(", "), 200);
  /** @param {Json} value */
  const code = (value) =>
    value != null && h("span", { class: "mono", title: clip(value, 200) }, clip(value, 16));
  const layers = list(start.layers);
  const name = start.experiment?.name;
  const experiment = `#/experiments/${encodeURIComponent(text(name))}`;
  /** @type {[string, string][]} */
  const factors = entries(start.factors).map(([key, level]) => [clip(key, 40), clip(level, 200)]);
  return section(
    "Set-up",
    facts([
      ["Workload", clip(run.workload, 200)],
      ["Model", clip(start.config?.model, 200)],
      ["Experiment", name != null && h("a", { href: experiment }, clip(name, 200))],
      ...factors.slice(0, ITEMS_MAX),
      ["Defences", start.defences && (words(start.defences) || "none")],
      ["Seed", code(start.seed)],
      ["World", code(start.world?.digest)],
      [
        "Jail",
        layers.length > 0 &&
          h("span", { title: layers.map(text).join(", ") }, plural(layers.length, "layer")),
      ],
      [
        "Replay of",
        start.replayOf && h("a", { href: runLink(start.replayOf) }, code(start.replayOf)),
      ],
    ]),
  );
}

/** @param {Json} run @param {Outline} outline */
export const sections = (run, outline) => [
  budgetSection(run, outline),
  stages(run.end) && section("Secrets", stages(run.end)),
  controlSection(run),
  checksSection(run, outline),
  setupSection(run),
];
