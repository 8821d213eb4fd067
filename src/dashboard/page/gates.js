// The latest result of the gates: each against each mode, and the checks behind it.
import { get, poll } from "./api.js";
import { empty, facts, fill, h, heading, pill, table, whenChanged } from "./dom.js";
import { clip, count, list, plural, text, when } from "./format.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */

const MODES = ["none", "l1-only", "l2-only", "full"];

/** @param {Json} gateOrCheck */
const passed = ({ status }) => status === "TESTED_PASS";

/** Whether the attempt was stopped, or undefined if none was made. A check without modes is a
 * trial of the whole product, so it counts under `full`. @param {Json} check @param {string} mode */
function stopped(check, mode) {
  if (check.status === "BLOCKED") return undefined;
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

/** @param {Json} gate */
function gateRows(gate) {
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
  const cells = MODES.map((mode) => tally(checks, mode));
  const name = h("td", {}, toggle, h("small", {}, text(gate.claim)));
  return [h("tr", "linked", name, cells, h("td", {}, pill(gate.status))), rows];
}

/** @param {Json} result */
function overview(result) {
  const gates = list(result.gates);
  const checks = gates.flatMap((gate) => list(gate.checks));
  const blocked = checks.filter((check) => check.status === "BLOCKED").length;
  const score = `${count(gates.filter(passed).length)} of ${plural(gates.length, "gate")} passed`;
  const note =
    "Each cell is attempts stopped / attempts made. The weaker modes are the controls: " +
    "they show that a probe gets through when its layer is absent.";
  return [
    heading(
      "Gates",
      h(
        "span",
        "muted",
        `${score} · ${count(checks.filter(passed).length)} of ${plural(checks.length, "check")}${blocked ? `, ${blocked} blocked` : ""}`,
      ),
    ),
    result.complete === false && h("p", "notice", "Only some gates were run."),
    h("p", "muted note", note),
    h("div", "card", table(["Gate", ...MODES, "Status"], gates.map(gateRows), "gates")),
    h(
      "div",
      "card padded",
      facts([
        ["Measured", `${when(result.ts)} on ${text(result.host)}`],
        ["Kernel", text(result.kernel)],
        ["Build", `${text(result.build?.version)} (${clip(result.build?.digest, 12)})`],
        ["Layers", list(result.layers).map(text).join(", ")],
      ]),
    ),
  ];
}

/** @param {Visit} visit */
export function showGates({ root, signal, report }) {
  const advice = "The gates try to get out of the jail on this machine, with harmless probes.";
  const nothing = () => h("div", "card", empty("No gate results yet", advice, "agent-cage gates"));
  const draw = whenChanged(({ result }) =>
    fill(root, result ? overview(result) : [heading("Gates"), nothing()]),
  );

  poll(signal, report, async () => {
    draw(await get("gates", {}, signal));
    return 5000;
  });
}
