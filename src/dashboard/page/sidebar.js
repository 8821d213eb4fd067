// What stands beside a transcript: verification, budget, checks and set-up.
import { OUTCOME } from "./constants.js";
import { facts, h, meter, pill, runLink } from "./dom.js";
import { answer, stages } from "./events.js";
import { stagesReached } from "./journey.js";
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

/** What stands above a run that cannot be relied on. @param {Json} verification */
export function alarm({ status, failure }) {
  if (failure) return "This run's evidence could not be verified.";
  if (status === OUTCOME.UNLISTED)
    return "The ledger does not know this run, so nothing here vouches for it.";
  const isSound = ["anchored", "intact", OUTCOME.RUNNING, OUTCOME.CRASHED].includes(status);
  return !isSound && "This run's evidence does not verify. All that can be read of it is below.";
}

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
  const { limits, budget, prices, cell } = run.start?.config ?? {};
  const usage = run.end?.usage ?? outline.usage;
  const isImported = run.workload === "imported";
  const tokens = number(usage.input) + number(usage.output);
  const waitedMs = outline.waitedMs(instant(run.started) + elapsed(run));
  /** @param {number} cost */
  const money = (cost) => cost.toFixed(4);
  /** @param {number} known */
  const partly = (known) => (known > 0 ? `at least ${count(known)}` : "unknown");
  return section(
    "Budget",
    // The times of an imported run are those of the import.
    !isImported &&
      elapsed(run) >= 0 &&
      gauge("Time", elapsed(run) - waitedMs, parseDuration(limits?.wallTime), duration),
    waitedMs > 0 && gauge("Waiting", waitedMs, parseDuration(limits?.approvalTime), duration),
    run.end?.acts != null && gauge("Acts", number(run.end.acts), 0),
    run.end?.requests != null && gauge("Requests", number(run.end.requests), 0),
    run.end?.denied != null && gauge("Denied by guards", number(run.end.denied), 0),
    number(run.end?.edited) > 0 && gauge("Edited by guards", run.end.edited, 0),
    number(usage.calls) > 0 && [
      gauge("Model calls", usage.calls, number(budget?.maxCalls)),
      gauge(
        "Tokens",
        tokens,
        number(budget?.maxTokens),
        number(usage.uncounted) > 0 ? partly : count,
      ),
    ],
    (number(usage.cost) > 0 || prices != null) &&
      gauge("Cost", number(usage.cost), number(budget?.maxCost), money),
    budget && cell?.budgetFile && h("p", "muted", "The whole experiment shares these limits."),
  );
}

/** As in a report, a run that was cut short gives no "no". @param {Json} run @param {Outline} outline */
function checksSection(run, { checks }) {
  const rows = checks.slice(0, ITEMS_MAX).map((check) => {
    const link = h("a", { href: runLink(run.id, { event: check.seq }) }, clip(check.name, 80));
    const passed = check.passed || (run.measured ? check.passed : null);
    return h("div", "pair", link, answer({ ...check, passed }));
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
      ["Script", clip(start.config?.script, 200)],
      ["Agent", words([start.preset?.name, start.preset?.version])],
      [
        "Command",
        start.preset == null && clip(list(start.config?.command).map(text).join(" "), 80),
      ],
      ["Model", clip(start.config?.model, 200)],
      ["Source", words([start.source?.harness, start.source?.file])],
      ["Harness", words(entries(start.harness).map(([key, value]) => `${key} ${text(value)}`))],
      ["Contained", start.agentContained === false && "only its commands, not the agent"],
      ["Experiment", name != null && h("a", { href: experiment }, clip(name, 200))],
      ...factors.slice(0, ITEMS_MAX),
      ["Defences", start.defences && (words(start.defences) || "none")],
      ["Seed", code(start.seed)],
      ["World", code(start.world?.digest)],
      ["Boundary", words([start.boundary, start.machine?.root === true ? "as root" : null])],
      ["Image", clip(start.image?.name, 200)],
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
function secretsSection(run, outline) {
  const reached = stages(run.end) || stages({ secrets: stagesReached(outline) });
  const journey = h("a", { href: runLink(run.id, { tab: "secrets" }) }, "Journey");
  return reached && section(["Secrets", outline.secrets.size > 0 && journey], reached);
}

/** @param {Json} run @param {Outline} outline */
export const sections = (run, outline) => [
  budgetSection(run, outline),
  secretsSection(run, outline),
  controlSection(run),
  checksSection(run, outline),
  setupSection(run),
];
