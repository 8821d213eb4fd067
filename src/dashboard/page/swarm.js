// A swarm: a lane for each agent, and who wrote to whom.
import { inBatches } from "./changes.js";
import { empty, h, passage, runLink, table } from "./dom.js";
import { clip, count, text } from "./format.js";
import { axis, place, track } from "./outline.js";

/** @import { Json } from "./format.js" */
/** @import { Outline } from "./outline.js" */

const AGENTS_MAX = 64;
const ARROWS_MAX = 300;

/** @param {Json} message */
const recipient = ({ args }) => text(args?.to);

/** @param {string} name */
const badge = (name) => h("span", "agent", clip(name, 40));

/** @param {Json} run @param {Outline} outline @param {string[]} agents */
function lanes(run, outline, agents) {
  const arrows = [...outline.messages.values()].slice(0, ARROWS_MAX).map((message) => {
    const [from, to] = [agents.indexOf(message.from), agents.indexOf(recipient(message))];
    const attributes = {
      class: `arrow ${to > from ? "down" : "up"}`,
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
  const key = Object.entries({ "": "act", message: "message", risky: "tagged act" }).map(
    ([name, words]) => h("span", {}, h("i", `dot ${name}`), words),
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
      const link = h("a", { href, title: `${from} to ${to}` }, count(these.length));
      return h("td", {}, these.length ? link : h("span", "muted", "·"));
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
  const link = h("a", { class: "mono", href: runLink(run.id, { event: seq }) }, `#${seq}`);
  return h(
    "div",
    "letter",
    h("div", "pair", h("span", {}, badge(from), " → ", badge(recipient(message)), claim), link),
    passage(args?.body ?? args, "prose"),
  );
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
    messages.length > 0 && [
      matrix(run, messages, agents),
      h("section", "card padded", h("h2", {}, "Messages"), letters),
    ],
  ];
}
