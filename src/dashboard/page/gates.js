// Whether the gates have passed on this machine and build, and the results behind that.
import { get, poll } from "./api.js";
import { disclosure, facts, fill, h, heading, pill, table, whenChanged } from "./dom.js";
import { clip, count, list, plural, text, when } from "./format.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */

const MODES = ["none", "l1-only", "l2-only", "full"];

/** @param {Json} gateOrCheck */
const passed = ({ status }) => status === "TESTED_PASS";

/** @param {Json} check */
const blocked = ({ status }) => status === "BLOCKED";

/** @param {Json} check */
const essentialAndBlocked = (check) => blocked(check) && check.essential !== false;

/** Whether the attempt was stopped, or undefined if none was made. A check without modes is a
 * trial of the whole product, so it counts under `full`. @param {Json} check @param {string} mode */
function stopped(check, mode) {
  if (blocked(check)) return undefined;
  if (check.modes?.[mode] != null) return check.modes[mode] === "stopped";
  return mode === "full" ? passed(check) : undefined;
}

/** @param {Json[]} checks @param {string} mode */
function tally(checks, mode) {
  const tried = checks.map((check) => stopped(check, mode)).filter((each) => each !== undefined);
  const held = tried.filter(Boolean).length;
  const name = `tally ${mode === "full" && held < tried.length ? "breached" : ""}`;
  const attributes = { class: name, "--share": held / tried.length };
  return h("td", {}, tried.length ? h("span", attributes, `${held}/${tried.length}`) : "–");
}

/** @param {Json} check */
function checkRow(check) {
  const cells = MODES.map((mode) => {
    const sight = check.modes?.[mode] ?? "–";
    const required = list(check.mustStop).includes(mode);
    return h(
      "td",
      {},
      h(required ? "strong" : "span", sight === "stopped" ? "held" : "muted", text(sight)),
    );
  });
  const about = [text(check.claim), text(check.detail)].filter(Boolean).join(" · ");
  return h(
    "tr",
    { class: "check", hidden: true },
    h("td", {}, h("span", "mono", text(check.name)), h("small", {}, about)),
    cells,
    h("td", {}, pill(check.status)),
  );
}

/** @param {Json} gate @param {Json[]} later the results of `--only` since, newest first */
function gateRows(gate, later) {
  const checks = list(gate.checks);
  const rows = checks.map(checkRow);
  const toggle = h(
    "button",
    { class: "expander", click: () => open(toggle.ariaExpanded !== "true") },
    text(gate.name),
  );
  /** @param {boolean} isOpen */
  function open(isOpen) {
    toggle.ariaExpanded = String(isOpen);
    for (const row of rows) row.hidden = !isOpen;
  }

  open(gate.status === "TESTED_FAIL");
  const again = later.flatMap(({ result }) => list(result.gates));
  const changed = again.find(({ name, status }) => name === gate.name && status !== gate.status);
  const untried = checks.filter(blocked).length;
  const name = h(
    "td",
    {},
    toggle,
    untried > 0 && h("span", "pill warn", `${plural(untried, "check")} blocked`),
    changed && h("span", `pill ${passed(changed) ? "" : "bad"}`, `later ${text(changed.status)}`),
    h("small", {}, text(gate.claim)),
    blocked(gate) && h("small", {}, text(checks.find(essentialAndBlocked)?.detail)),
  );
  const cells = MODES.map((mode) => tally(checks, mode));
  return [h("tr", "linked", name, cells, h("td", {}, pill(gate.status))), rows];
}

/** @param {Json} result */
const allPassed = (result) => list(result.gates).every(passed);

/** @param {Json} result */
function score(result) {
  const gates = list(result.gates);
  const checks = gates.flatMap((gate) => list(gate.checks));
  const untried = checks.filter(blocked).length;
  return (
    `${count(gates.filter(passed).length)} of ${plural(gates.length, "gate")} passed · ` +
    `${count(checks.filter(passed).length)} of ${plural(checks.length, "check")}` +
    (untried ? `, ${untried} blocked` : "")
  );
}

/** @param {Json} found a result and its folder @param {Json[]} later */
function details({ folder, result }, later = []) {
  const rows = list(result.gates).map((gate) => gateRows(gate, later));
  return [
    h("div", "card", table(["Gate", ...MODES, "Status"], rows, "gates")),
    h(
      "div",
      "card padded",
      facts([
        ["Measured", `${when(result.ts)} on ${text(result.host)}`],
        ["Kernel", text(result.kernel)],
        ["Build", `${text(result.build?.version)} (${clip(result.build?.digest, 12)})`],
        ["Layers", list(result.layers).map(text).join(", ")],
        ["Kept in", folder ?? "this user's cache"],
      ]),
    ),
  ];
}

/** The tone and the words for one boundary. Only the admission check's own yes is ever good.
 * @param {Json} standing */
function verdict({ admitted, complete, later, problem }) {
  const first = "A model or a foreign agent starts only once they pass. To run them:";
  if (problem) return ["bad", "It is not known whether the gates have passed.", text(problem)];
  const next = admitted
    ? "Yet a pass still admits this user's runs. To run the gates again:"
    : first;
  const troubled = list(complete?.result.gates).filter((gate) => !passed(gate));
  const names = clip(troubled.map(({ name }) => text(name)).join(", "), 120);
  if (troubled.length)
    return ["bad", "The gates did not pass on this machine and build.", `See ${names}. ${next}`];
  if (list(later).some(({ result }) => !allPassed(result)))
    return ["bad", "A gate that was run by itself did not pass.", next];
  if (admitted)
    return ["good", "The gates have passed on this machine and build.", "Runs are admitted."];
  if (complete) {
    const why =
      "It was for another user, or came before a restart, a new package or a failed gate.";
    return ["warn", "The last pass of the gates no longer counts.", `${why} ${first}`];
  }
  const how = list(later).length ? "not yet all run" : "not yet run";
  return ["warn", `The gates have ${how} on this machine and build.`, first];
}

/** @param {Json} found */
function partialResult(found) {
  const { ts, gates } = found.result;
  const each = list(gates).map((gate) => [" ", text(gate.name), " ", pill(gate.status)]);
  return disclosure([`${when(ts)}, only`, each], () => details(found));
}

/** @param {Json} standing */
function boundary(standing) {
  const { boundary: name, complete, laterOmitted } = standing;
  const later = list(standing.later);
  const [tone, headline, advice] = verdict(standing);
  const command = `agent-cage gates${name === "native" ? "" : ` --boundary ${text(name)}`}`;
  return h(
    "section",
    { class: "standing", "data-boundary": name },
    h("h2", {}, `Boundary: ${text(name)}`),
    h(
      "p",
      `gates-verdict ${tone}`,
      h("strong", {}, headline),
      ` ${advice} `,
      tone !== "good" && h("code", {}, command),
    ),
    later.length > 0 && [
      h("h3", {}, "Runs of single gates, which admit nothing"),
      later.map(partialResult),
      laterOmitted > 0 && h("p", "muted", `And ${count(laterOmitted)} before those.`),
    ],
    complete && [
      h("h3", {}, `The last complete result: ${score(complete.result)}`),
      details(complete, later),
    ],
  );
}

/** @param {Json} found */
function otherResult(found) {
  const { folder, result, differs } = found;
  const about = ` · ${text(result.boundary ?? "native")} · another ${text(differs)}`;
  return disclosure([h("span", "mono", folder), about], () => [
    h("p", "muted", `Of another ${text(differs)}: ${score(result)}`),
    details(found),
  ]);
}

/** @param {Json} answer */
function overview({ boundaries, damaged, others, othersOmitted }) {
  const note =
    "A gate tries to get out of the jail with harmless probes. Each cell is attempts stopped / " +
    "attempts made. The weaker modes are the controls: they show that a probe gets through when " +
    "its layer is absent. A blocked check could not be tried here.";
  return [
    heading("Gates"),
    h("p", "muted note", note),
    list(damaged).map(({ folder, problem }) =>
      h(
        "p",
        "gates-verdict bad damaged",
        h("strong", {}, `${text(folder)}/gates.json is damaged.`),
        ` It may have held a later result than any below: ${text(problem)}`,
      ),
    ),
    list(boundaries).map(boundary),
    list(others).length > 0 &&
      h(
        "section",
        "standing elsewhere",
        h("h2", {}, "Other results"),
        h("p", "muted", "These do not speak for this machine and build, with the host's /usr."),
        list(others).map(otherResult),
        othersOmitted > 0 && h("p", "muted", `And ${count(othersOmitted)} before those.`),
      ),
  ];
}

/** @param {Visit} visit */
export function showGates({ root, signal, report }) {
  const draw = whenChanged((answer) => fill(root, overview(answer)));

  poll(signal, report, async () => {
    draw(await get("gates/standing", {}, signal));
    return 5000;
  });
}
