// The list of experiments, audits and imported runs, and how far each has come.
import { checkKeys } from "./address.js";
import { get, poll } from "./api.js";
import { OUTCOME } from "./constants.js";
import { empty, fill, h, heading, meter, pill, query, whenChanged } from "./dom.js";
import { count, entries, list, number, plural, text } from "./format.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */

/** In the address, for the report on every run of the folder. No experiment has this name. */
export const ALL = "*";

/** @param {Json} experiment */
export function progress({ runs, finished, running, errors, calls }) {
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
export const stage = ({ runs, finished, live }) =>
  pill(live ? OUTCOME.RUNNING : finished >= runs ? OUTCOME.COMPLETED : "unfinished");

/** @param {Json} factors */
const sizes = (factors) => entries(factors).map(([name, all]) => `${name} (${list(all).length})`);

/** @param {Json} experiment */
function experimentCard(experiment) {
  const { name, factors, repeats, audit } = experiment;
  const design = [...sizes(factors), plural(repeats, "repeat")].join(" × ");
  return h(
    "a",
    { class: "card padded", href: `#/experiments/${encodeURIComponent(text(name))}` },
    h("h2", {}, text(name), stage(experiment)),
    h("p", "muted", audit ? [`Audit of ${audit.title} `, pill(audit.verdict)] : design),
    progress(experiment),
  );
}

/** @param {Json} imported */
const importedCard = ({ runs, factors }) =>
  h(
    "a",
    { class: "card padded", href: `#/experiments/${ALL}${query({ where: "workload=imported" })}` },
    h("h2", {}, "Imported runs", pill("imported")),
    h("p", "muted", sizes(factors).join(" · ")),
    h("p", "muted", `${plural(runs, "run")} from other harnesses`),
  );

/** @param {Visit} visit */
export function showExperiments({ root, signal, report }) {
  const body = h("div", {}, h("p", "waiting", "Reading runs…"));
  const advice = "An experiment repeats a run over factors, and gives rates with intervals.";
  const nothing = empty("No experiments yet", advice, "agent-cage experiment FILE");
  const all = h("a", { href: `#/experiments/${ALL}` }, "Rates over all runs");
  const draw = whenChanged(({ experiments, imported }) => {
    const cards = experiments.map(experimentCard);
    if (imported.runs) cards.push(importedCard(imported));
    fill(body, cards.length ? h("div", "cards", cards) : h("div", "card", nothing));
  });

  fill(root, heading("Experiments", h("span", "grow"), all), body);
  poll(signal, report, async () => {
    checkKeys([]);
    draw(await get("experiments", {}, signal));
    return 2000;
  });
}
