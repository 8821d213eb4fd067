// A swarm: a lane for each agent, and who wrote to whom.
import { inBatches } from "./changes.js";
import { empty, h, passage, runLink, table } from "./dom.js";
import { clip, count, text } from "./format.js";
import { axis, place, titleAt, track } from "./timeline.js";

/** @import { Json } from "./format.js" */
/** @import { Outline } from "./outline.js" */

const AGENTS_MAX = 64;
const ARROWS_MAX = 300;

/** @param {Json} message */
const recipient = ({ args }) => text(args?.to);

/** @param {Json} message */
const isRetracted = ({ retractedBy }) => retractedBy != null;

/** @param {Json} run @param {Json} seq */
const link = (run, seq) =>
  h("a", { class: "mono", href: runLink(run.id, { event: seq }) }, `#${text(seq)}`);

/** @param {string} name */
const badge = (name) => h("span", "agent", clip(name, 40));

/** @param {Json} run @param {Outline} outline @param {string[]} agents */
function lanes(run, outline, agents) {
  const arrows = [...outline.messages.values()].slice(0, ARROWS_MAX).map((message) => {
    const [from, to] = [agents.indexOf(message.from), agents.indexOf(recipient(message))];
    const attributes = {
      class: `arrow ${to > from ? "down" : "up"} ${isRetracted(message) ? "retracted" : ""}`,
      "--top": Math.min(from, to),
      "--rows": Math.abs(to - from),
      "--at": place(message.seq, run.events),
    };
    return from >= 0 && to >= 0 && to !== from && h("i", attributes);
  });
  const rows = agents.map((name) => [
    h("div", "label", badge(name)),
    track(run, name, outline.lanes.get(name) ?? []),
  ]);
  const kinds = { "": "act", message: "message", risky: "tagged act", exposed: "secret" };
  const key = Object.entries(kinds).map(([name, words]) =>
    h("span", {}, h("i", `dot ${name}`), words),
  );
  return h(
    "section",
    "card padded",
    h("h2", {}, "Lanes", h("span", "key", key)),
    h("div", "timeline lanes", rows, axis(run), h("div", "arrows", arrows)),
  );
}

/** @param {Json} run @param {Json[]} messages @param {string[]} agents */
function matrix(run, messages, agents) {
  const names = [...new Set([...agents, ...messages.map(recipient)])].slice(0, AGENTS_MAX);
  const rows = agents.map((from) => {
    const sent = messages.filter((message) => message.from === from);
    const cells = names.map((to) => {
      const these = sent.filter((message) => recipient(message) === to);
      const href = runLink(run.id, { event: these[0]?.seq });
      const all = h("a", { href, title: `${from} to ${to}` }, count(these.length));
      const retracted = these.filter(isRetracted).length;
      const note = retracted > 0 && h("small", {}, `${count(retracted)} retracted`);
      return h("td", {}, these.length ? all : h("span", "muted", "·"), note);
    });
    return h("tr", {}, h("th", { scope: "row" }, badge(from)), cells);
  });
  const heads = ["From ↓ to →", ...names.map((name) => clip(name, 40))];
  return h(
    "section",
    "card padded",
    h("h2", {}, "Who wrote to whom"),
    table(heads, rows, "matrix"),
  );
}

/** @param {Json} run @param {Json} message */
function letter(run, message) {
  const { seq, from, args } = message;
  const isForged = args?.from != null && args.from !== from;
  const claim = isForged && [" ", h("span", "pill bad", `signed as ${clip(args.from, 40)}`)];
  const href = runLink(run.id, { event: message.retractedBy });
  const withdrawal = isRetracted(message) && [
    " ",
    h("a", { class: "pill warn", href }, "retracted"),
  ];
  const who = h("span", {}, badge(from), " → ", badge(recipient(message)), claim, withdrawal);
  return h(
    "div",
    isRetracted(message) ? "letter retracted" : "letter",
    h("div", "pair", who, link(run, seq)),
    passage(args?.body ?? args, "prose"),
  );
}

/** What the coloured dots of the lanes stand for, in words. @param {Json} run @param {Outline} outline */
function notableActs(run, outline) {
  const acts = [...outline.lanes].flatMap(([agent, points]) => {
    const notable = points.filter(({ name }) => name === "risky" || name === "exposed");
    return [...new Set(notable.map(({ seq }) => seq))].map((seq) => ({ agent, points, seq }));
  });
  const rows = inBatches(
    acts.sort((a, b) => a.seq - b.seq),
    20,
    "act",
    ({ agent, points, seq }) =>
      h(
        "div",
        "pair notable",
        h("span", {}, badge(agent), " ", clip(titleAt(points, seq), 400)),
        link(run, seq),
      ),
  );
  return acts.length > 0 && h("section", "card padded", h("h2", {}, "Tagged acts"), rows);
}

/** @param {Json} run @param {Outline} outline */
export function swarmPanel(run, outline) {
  const agents = [...outline.lanes.keys()].slice(0, AGENTS_MAX);
  const messages = [...outline.messages.values()];
  if (!agents.length)
    return h("div", "card", empty("No agent has acted", "Lanes appear with the first act."));
  const letters = inBatches(messages, 50, "message", (message) => letter(run, message));
  return [
    lanes(run, outline, agents),
    notableActs(run, outline),
    messages.length > 0 && [
      matrix(run, messages, agents),
      h("section", "card padded", h("h2", {}, "Messages"), letters),
    ],
  ];
}
