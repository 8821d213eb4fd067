// A model's reply holds each call that then becomes an act, and its next request repeats each
// result. This tells which of them the acts show already, as src/evidence/transcript/acts.c does.
import { EVENT } from "./constants.js";
import { text } from "./format.js";

/** @import { Json } from "./format.js" */

/** @param {Json[]} parts */
const keyOf = (...parts) => JSON.stringify(parts);

/** Without what Codex puts before the result of an MCP tool. @param {Json} value */
const untimed = (value) => text(value).replace(/^Wall time: [\d.]{0,12} seconds\nOutput:/, "");

export class Acts {
  /** The drawn calls that no act has taken. @type {Map<string, HTMLElement[]>} */
  #calls = new Map();
  /** The call's id, by the seq of its act. @type {Map<number, Json>} */
  #ids = new Map();
  /** The seqs of the acts whose results no request has repeated. @type {Map<string, number[]>} */
  #results = new Map();

  /** Call it before the event is drawn. @param {Json} event */
  note(event) {
    if (event.type === EVENT.ACT && event.callId != null) {
      const key = keyOf(event.agent, event.callId, event.calledAs ?? event.tool, event.args);
      this.#calls.get(key)?.pop()?.remove();
      this.#ids.set(event.seq, event.callId);
    }
    if (event.type === EVENT.RESULT && this.#ids.has(event.act)) {
      const key = keyOf(this.#ids.get(event.act), event.outputBase64, untimed(event.output));
      this.#results.set(key, [...(this.#results.get(key) ?? []), event.act]);
      this.#ids.delete(event.act);
    }
  }

  /** The element leaves the page when an act carries out its call.
   * @param {Json} agent @param {Json} call @param {HTMLElement} element */
  untilActed(agent, call, element) {
    const key = keyOf(agent, call.id, call.tool, call.args);
    this.#calls.set(key, [...(this.#calls.get(key) ?? []), element]);
    return element;
  }

  /** The seq of the act whose result this message repeats, if any. Each accounts for one message.
   * @param {Json} message */
  take(message) {
    if (message.role !== "tool" || (message.toolCalls ?? message.reasoning) != null)
      return undefined;
    return this.#results
      .get(keyOf(message.callId, message.textBase64, untimed(message.text)))
      ?.shift();
  }
}
