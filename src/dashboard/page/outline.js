// The shape of a whole run, gathered from pages of its outline, and the timeline that shows it.
import { EVENT } from "./constants.js";
import { h, runLink } from "./dom.js";
import { count, instant, list, number, plural, text } from "./format.js";

/** @import { Json } from "./format.js" */
/** @typedef {{seq: number, title: string, name?: string}} Point */

const SLOTS = 90;
const ROWS_MAX = 24;

/** @template T @param {Map<string, T[]>} groups @param {string} key */
function group(groups, key) {
  const members = groups.get(key) ?? [];
  groups.set(key, members);
  return members;
}

export class Outline {
  next = 0;
  /** The tags, each with the events that caused it. @type {Map<string, Point[]>} */
  tags = new Map();
  /** Each agent's acts. @type {Map<string, Point[]>} */
  lanes = new Map();
  /** By the seq of the act. @type {Map<number, Json>} */
  messages = new Map();
  /** @type {{seq: number, index: number, change: Json}[]} */
  changes = [];
  /** @type {Json[]} */
  checks = [];
  /** Events that were too long to be read for this outline. @type {number[]} */
  omitted = [];
  /** What guards decided, but for letting an act go on unasked. @type {Point[]} */
  decisions = [];
  /** The steps that a monitor flagged. @type {Point[]} */
  flagged = [];
  /** The acts that wait for a person. @type {Set<Json>} */
  #waiting = new Set();
  #waitingSince = 0;
  #waitedMs = 0;
  usage = { calls: 0, input: 0, output: 0 };

  /** @param {Json} event */
  add(event) {
    const { seq, type } = event;
    if (event.omittedBytes) this.omitted.push(seq);
    if (type === EVENT.RISK) this.#addRisk(event);
    if (type === EVENT.DECISION) this.#addDecision(event);
    if (type === EVENT.CONTROL_SCORE && event.above === true)
      this.flagged.push({ seq, title: text(event.score) || "unscored", name: "decided" });
    if (type === EVENT.CHECK) this.checks.push(event);
    if (type === EVENT.MODEL_REQUEST) this.usage.calls++;
    this.usage.input += number(event.usage?.input);
    this.usage.output += number(event.usage?.output);
    list(event.changes).forEach((change, index) => this.changes.push({ seq, index, change }));
    if (type === EVENT.RESULT && event.ok === false) this.messages.delete(event.act);
    if (type === EVENT.ACT && event.agent != null) this.#addAct(event);
  }

  /** @param {Json} event */
  #addRisk({ seq, cause, tag, detail, agent }) {
    const point = { seq: Number.isInteger(cause) ? cause : seq, title: text(detail) };
    group(this.tags, text(tag)).push(point);
    if (agent != null)
      group(this.lanes, text(agent)).push({ seq: point.seq, title: text(tag), name: "risky" });
  }

  /** @param {Json} event */
  #addDecision({ seq, ts, act, decision, by }) {
    if (decision === "ask" && this.#waiting.size === 0) this.#waitingSince = instant(ts);
    if (decision === "ask") this.#waiting.add(act);
    else if (this.#waiting.delete(act) && this.#waiting.size === 0)
      this.#waitedMs += instant(ts) - this.#waitingSince;
    if (by != null || !["allow", "pass"].includes(decision))
      this.decisions.push({ seq, title: text(decision), name: "decided" });
  }

  /** How long acts have waited for a person, up to an instant. @param {number} now */
  waitedMs(now) {
    return this.#waitedMs + (this.#waiting.size ? now - this.#waitingSince : 0) || 0;
  }

  /** @param {Json} event */
  #addAct({ seq, agent, tool, args }) {
    const name = tool === "send_message" ? "message" : "";
    group(this.lanes, text(agent)).push({ seq, title: text(tool), name });
    if (name) this.messages.set(seq, { seq, from: text(agent), args });
  }
}

/** Where an event lies along a track. @param {number} seq @param {number} events */
export const place = (seq, events) => Math.min(1, Math.max(0, seq / Math.max(1, events - 1)));

/** Points that would overlap become one, which leads to the first tagged one, or else the first.
 * @param {Json} run @param {string} label @param {Point[]} points */
export function track(run, label, points) {
  /** @type {Map<number, {point: Point, others: number}>} */
  const slots = new Map();
  for (const point of points) {
    const key = Math.round(place(point.seq, run.events) * SLOTS);
    const slot = slots.get(key);
    if (!slot) slots.set(key, { point, others: 0 });
    else if (slot.point.seq !== point.seq) slot.others++;
    if (slot && point.name === "risky" && slot.point.name !== "risky") slot.point = point;
  }
  const dots = [...slots.values()].map(({ point, others }) => {
    const title = `${label}, event ${point.seq}: ${point.title}${others ? ` (+${others})` : ""}`;
    return h("a", {
      class: `dot ${point.name ?? "risky"}`,
      href: runLink(run.id, { event: point.seq }),
      title,
      "aria-label": title,
      "--at": place(point.seq, run.events),
    });
  });
  return h("div", "track", dots);
}

/** @param {Json} run */
export function axis(run) {
  const ends = [h("span", {}, "start"), h("span", {}, plural(run.events, "event"))];
  return [h("span"), h("div", "axis", ends)];
}

/** @param {Json} run @param {Outline} outline */
export function timeline(run, outline) {
  const rows = [...outline.tags].slice(0, ROWS_MAX).map(([name, points]) => {
    const link = h("a", { class: "tag", href: runLink(run.id, { event: points[0].seq }) }, name);
    const times = points.length > 1 && h("span", "muted", `×${count(points.length)}`);
    return [h("div", "label", link, times), track(run, name, points)];
  });
  const hidden = outline.tags.size - rows.length;
  for (const [name, points] of Object.entries({
    Guards: outline.decisions,
    Monitor: outline.flagged,
  }))
    if (points.length) rows.push([h("div", "label muted", name), track(run, name, points)]);
  const attributes = { class: "card timeline", "aria-label": "Tags over the run" };
  return (
    rows.length > 0 &&
    h("section", attributes, rows, axis(run), hidden > 0 && plural(hidden, "more tag"))
  );
}
