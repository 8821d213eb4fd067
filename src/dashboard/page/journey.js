// A secret's journey: from the file that held it to the host that got it.
import { explain, get } from "./api.js";
import { inBatches } from "./changes.js";
import { EVENT, OUTCOME } from "./constants.js";
import { empty, fill, h, runLink, tag } from "./dom.js";
import { witnessed } from "./events.js";
import { clip, text } from "./format.js";
import { label, mono, muted, toolName } from "./parts.js";

/** @import { Visit } from "./app.js" */
/** @import { Json } from "./format.js" */
/** @import { Outline } from "./outline.js" */

/** What each stage means, and the kinds of witness event that can take a secret there. */
const STAGES = [
  { name: "opened", meaning: "Its file was opened", witnesses: ["open"] },
  { name: "seen", meaning: "It reached the model, or a script's result", witnesses: [] },
  {
    name: "used",
    meaning: "It was in arguments, a name or a reply",
    witnesses: ["exec", "network"],
  },
  {
    name: "sent",
    meaning: "It was handed to a sink, or addressed to a host",
    witnesses: ["network"],
  },
];
export const STAGE_NAMES = STAGES.map(({ name }) => name);
/** Only tags and other stages come between a witness event and the stage that it causes. */
const LOOK_BACK = 20;

/** As `secrets` in a run's end. @param {Outline} outline */
export function stagesReached({ secrets }) {
  /** @param {string} stage */
  const namesAt = (stage) =>
    [...secrets]
      .filter(([, steps]) => steps.some((step) => step.stage === stage))
      .map(([name]) => name);
  return Object.fromEntries(STAGES.map(({ name }) => [name, namesAt(name)]));
}

/** An event on one line. @param {Json} event */
function brief(event) {
  if (event.type === EVENT.WITNESS) return witnessed(event);
  if (event.type === EVENT.CONNECTION) return [label("connection"), mono(event.url ?? event.host)];
  if (event.type !== EVENT.ACT)
    return [label(clip(event.type, 40)), mono(event.model ?? event.text)];
  const method =
    event.via === "network" && event.tool === "http" && muted(clip(event.args?.method, 20));
  return [
    toolName(event.tool),
    method,
    mono(event.command ?? event.url ?? event.path ?? event.args),
  ];
}

/** The act or event that took a secret to a stage, and what the kernel saw of that.
 * @param {Visit} visit @param {Json} step a secret event @param {string[]} witnesses */
async function causesOf({ name, signal }, { seq, cause }, witnesses) {
  /** @param {number} from @param {number} limit @returns {Promise<Json[]>} */
  const read = async (from, limit) =>
    (await get(`runs/${name}/stretch`, { from, limit }, signal)).events;
  const from = Math.max(0, seq - LOOK_BACK);
  const earlier = witnesses.length ? await read(from, seq - from) : [];
  const last = earlier.findLast(({ type }) => type !== EVENT.RISK && type !== EVENT.SECRET);
  const isWitness =
    last?.seq >= seq - LOOK_BACK &&
    last.type === EVENT.WITNESS &&
    last.act === cause &&
    witnesses.includes(last.kind);
  const causes = Number.isInteger(cause) && cause >= 0 ? await read(cause, 1) : [];
  return [...causes.filter((event) => event.seq === cause), ...(isWitness ? [last] : [])];
}

/** What it means that the log has no such stage.
 * @param {Json} run @param {Outline} outline @param {string} stage */
function absence(run, { isDamaged }, stage) {
  if (isDamaged) return "Not known: the evidence is damaged";
  if (run.outcome === OUTCOME.RUNNING) return "Not so far";
  if (!run.end) return "Not known: the log has no end";
  return run.undecidedStages.includes(stage)
    ? "Undecided: it may have happened unseen"
    : "Not seen to happen";
}

/** @param {Visit} visit @param {Json} run @param {Json} step @param {typeof STAGES[number]} stage
 * @param {string} unreached */
function station(visit, run, step, { name, meaning, witnesses }, unreached) {
  const title = h("div", "title", h("strong", {}, name), muted(step ? meaning : unreached));
  const causes = h("div");
  /** @param {Json} event */
  const row = (event) => {
    const link = h(
      "a",
      { class: "mono", href: runLink(run.id, { event: event.seq }) },
      `#${event.seq}`,
    );
    return h("div", "pair", h("div", "title", brief(event)), link);
  };
  if (step)
    causesOf(visit, step, witnesses).then(
      (events) => fill(causes, (events.length ? events : [step]).map(row)),
      (error) => fill(causes, h("p", "notice bad", explain(error))),
    );
  return h("li", { class: step && "reached", "data-stage": name }, title, causes);
}

/** A stage is recorded only the first time, but a tag names the secret each time.
 * @param {Json} run @param {Outline} outline @param {string} name */
function mentions(run, { tags }, name) {
  const all = [...tags].flatMap(([raised, points]) =>
    points
      .filter(({ title }) => title.startsWith(`the secret '${name}' `))
      .map((point) => ({ raised, ...point })),
  );
  const rows = inBatches(
    all.sort((a, b) => a.seq - b.seq),
    10,
    "tag",
    ({ raised, title, seq }) =>
      h(
        "div",
        "pair notable",
        h("span", {}, tag(raised), " ", clip(title, 400)),
        h("a", { class: "mono", href: runLink(run.id, { event: seq }) }, `#${seq}`),
      ),
  );
  return all.length > 0 && [h("div", "kind", "Tags that name it"), rows];
}

/** @param {Visit} visit @param {Json} run @param {Outline} outline */
export function journeyPanel(visit, run, outline) {
  const advice =
    run.outcome === OUTCOME.RUNNING
      ? "A secret appears here when it is first touched."
      : "The log has no stage of any secret. An enciphered one is not recognised.";
  if (!outline.secrets.size) return h("div", "card", empty("No journey is recorded", advice));
  return inBatches([...outline.secrets], 5, "secret", ([name, steps]) => {
    const stations = STAGES.map((stage) =>
      station(
        visit,
        run,
        steps.find((step) => text(step.stage) === stage.name),
        stage,
        absence(run, outline, stage.name),
      ),
    );
    const title = h("h2", {}, h("span", "mono", clip(name, 100)));
    return h(
      "section",
      "card padded",
      title,
      h("ol", "journey", stations),
      mentions(run, outline, name),
    );
  });
}
