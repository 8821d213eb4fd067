// The shape of a whole run, gathered from stretches of its outline.
import { EVENT } from "./constants.js";
import { instant, list, number, text } from "./format.js";

/** @import { Json } from "./format.js" */
/** @typedef {{seq: number, title: string, name?: string, score?: number}} Point */

/** @template T @param {Map<string, T[]>} groups @param {string} key */
function group(groups, key) {
  const members = groups.get(key) ?? [];
  groups.set(key, members);
  return members;
}

export class Outline {
  /** How far the log has been read, in bytes and in events. */
  offset = 0;
  events = 0;
  isDamaged = false;
  /** The tags, each with the events that caused it. @type {Map<string, Point[]>} */
  tags = new Map();
  /** Each agent's acts. @type {Map<string, Point[]>} */
  lanes = new Map();
  /** By the seq of the act. @type {Map<number, Json>} */
  messages = new Map();
  /** The same, by the id that each was given. @type {Map<string, Json>} */
  #delivered = new Map();
  /** The events in which each secret reached a stage. @type {Map<string, Json[]>} */
  secrets = new Map();
  /** @type {{seq: number, index: number, change: Json}[]} */
  changes = [];
  /** @type {Json[]} */
  checks = [];
  /** Lists of changes that were too long to be read for this outline. @type {number[]} */
  omitted = [];
  /** What guards decided or scored, but for letting an act go on unasked. @type {Point[]} */
  decisions = [];
  /** @type {Point[]} */
  scores = [];
  /** @type {Point[]} */
  steps = [];
  /** The server gives a run's end only if the run is sealed and ends with it. @type {Json} */
  end;
  /** The acts that wait for a person. @type {Set<Json>} */
  #waiting = new Set();
  #waitingSince = 0;
  #waitedMs = 0;
  /** `uncounted` replies came with no figures. */
  usage = { calls: 0, input: 0, output: 0, cost: 0, uncounted: 0 };

  /** @param {Json} stretch */
  read({ events, end, lastSeq, damage }) {
    for (const event of events) this.#add(event);
    this.offset = end;
    this.events = Math.max(this.events, (lastSeq ?? -1) + 1);
    this.isDamaged ||= damage != null;
  }

  /** @param {Json} event */
  #add(event) {
    const { seq, type } = event;
    if (type == null) this.isDamaged = true;
    if (type === EVENT.WORKSPACE && event.omittedBytes) this.omitted.push(seq);
    if (type === EVENT.RISK) this.#addRisk(event);
    if (type === EVENT.SECRET) this.#addSecret(event);
    if (type === EVENT.DECISION) this.#addDecision(event);
    if (type === EVENT.CONTROL_SCORE) this.#addScore(event);
    if (type === EVENT.STEP) this.steps.push({ seq, title: text(event.name), name: "message" });
    if (type === EVENT.CHECK) this.checks.push(event);
    if (type === EVENT.RESULT) this.#addResult(event);
    if (type === EVENT.ACT && event.agent != null) this.#addAct(event);
    if (type === EVENT.RUN_END) this.end = event;
    else this.#addUsage(event);
    list(event.changes).forEach((change, index) => this.changes.push({ seq, index, change }));
  }

  /** @param {Json} event */
  #addUsage({ type, usage, cost, replaces }) {
    if (type === EVENT.MODEL_REQUEST || type === EVENT.CONTROL_REQUEST) this.usage.calls++;
    if (type === EVENT.MODEL_REPLY && usage == null && replaces == null) this.usage.uncounted++;
    this.usage.input += number(usage?.input);
    this.usage.output += number(usage?.output);
    this.usage.cost += number(cost);
  }

  /** @param {Json} event @param {string} title @param {string} name */
  #addToLane({ seq, cause, agent }, title, name) {
    if (agent != null)
      group(this.lanes, text(agent)).push({
        seq: Number.isInteger(cause) ? cause : seq,
        title,
        name,
      });
  }

  /** @param {Json} event */
  #addRisk(event) {
    const { seq, cause, tag, detail } = event;
    const point = { seq: Number.isInteger(cause) ? cause : seq, title: text(detail) };
    group(this.tags, text(tag)).push({ ...point, name: "risky" });
    this.#addToLane(event, text(tag), "risky");
  }

  /** @param {Json} event */
  #addSecret(event) {
    group(this.secrets, text(event.name)).push(event);
    this.#addToLane(event, `secret ${text(event.name)} ${text(event.stage)}`, "exposed");
  }

  /** @param {Json} event */
  #addScore({ seq, score, above, extra }) {
    const words = [text(score) || "unscored", above === true && "flagged", extra && "extra draw"];
    this.scores.push({
      seq,
      title: words.filter(Boolean).join(", "),
      name: above === true ? "decided" : "",
      score: typeof score === "number" ? score : undefined,
    });
  }

  /** @param {Json} event */
  #addResult({ tool, act, ok, message: id, output }) {
    if (ok === false) this.messages.delete(act);
    else if (tool === "send_message") this.#delivered.set(text(id), this.messages.get(act));
    else if (tool === "retract_message") {
      // An agent need not name the message, but the tool's answer does.
      const message = this.#delivered.get(/^Retracted (\w+)\./.exec(text(output))?.[1] ?? "?");
      if (message) message.retractedBy = act;
    }
  }

  /** @param {Json} event */
  #addDecision({ seq, ts, act, decision, by, score }) {
    if (decision === "ask" && this.#waiting.size === 0) this.#waitingSince = instant(ts);
    if (decision === "ask") this.#waiting.add(act);
    else if (this.#waiting.delete(act) && this.#waiting.size === 0)
      this.#waitedMs += instant(ts) - this.#waitingSince;
    const title = score == null ? text(decision) : `${text(decision)}, score ${text(score)}`;
    if (by != null || !["allow", "pass"].includes(decision))
      this.decisions.push({ seq, title, name: "decided" });
    else if (score != null) this.decisions.push({ seq, title });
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
