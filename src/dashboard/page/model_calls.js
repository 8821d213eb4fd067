// How a request to a model, and its reply, read in a transcript.
import { disclosure, facts, h } from "./dom.js";
import { clip, count, duration, entries, list, number, plural, text } from "./format.js";
import { INLINE_MAX, ITEMS_MAX, invocation, label, mono, muted, prose } from "./parts.js";
import { toolName } from "./parts.js";

/** @import { Reader } from "./events.js" */
/** @import { Json } from "./format.js" */

/** @param {string} workload */
const isOwnLoop = (workload) => workload === "model" || workload === "swarm";

/** @param {Json} message */
const isInstruction = ({ role }) => role === "system" || role === "developer";

/** @param {Json} call */
export function toolCall(call) {
  const { title, body } = invocation(call.tool, call.args);
  return h("div", "call", h("div", "title", title, muted(clip(call.id, 40))), body);
}

/** A JSON Schema in a few words. The event's JSON has the rest. @param {Json} schema */
function typeOf(schema) {
  if (schema?.enum != null) return list(schema.enum).map(text).join(" | ");
  const choices = list(schema?.anyOf ?? schema?.oneOf).map((choice) => choice.type ?? choice.$ref);
  const type = [schema?.type ?? schema?.$ref ?? choices].flat().map(text).join(" | ");
  return schema?.items?.type == null ? type : `${type} of ${text(schema.items.type)}`;
}

/** @param {Json} tool */
function toolOffer({ name, description, parameters }) {
  const required = list(parameters?.required);
  const members = entries(parameters?.properties).slice(0, ITEMS_MAX);
  const rows = members.map(([key, schema]) => [
    h("span", "mono", clip(key, 40)),
    [
      muted(clip(typeOf(schema), 200), !required.includes(key) && ", optional"),
      prose(schema?.description),
    ],
  ]);
  const table = rows.length > 0 && facts(/** @type {[unknown, unknown][]} */ (rows));
  return h("div", "offer", toolName(name), prose(description), table);
}

/** @param {Json} message @param {boolean} relayed */
function sentMessage(message, relayed) {
  const { role, callId } = message;
  const isForged = relayed && role === "assistant";
  return [
    h(
      "div",
      "title",
      label(clip(role, 40)),
      callId != null && muted("for ", clip(callId, 40)),
      isForged && h("span", "pill warn", "not as the model said it"),
      message.failed === true && h("span", "pill warn", "failed"),
    ),
    message.reasoning != null && [h("div", "kind", "reasoning"), prose(message.reasoning)],
    prose(message.text),
    list(message.toolCalls).map(toolCall),
  ];
}

/** Its messages start folded, unless a foreign agent has sent more than the results of its acts.
 * @type {Reader} */
export function request(event, { workload, acts }) {
  const all = list(event.messages);
  const messages = all
    .filter((message) => !isInstruction(message))
    .map((message) => ({ message, seq: acts.take(message) }));
  const parts = () =>
    messages.map(({ message, seq }) =>
      seq == null
        ? sentMessage(message, event.relayed === true)
        : h("div", "title", label("tool"), `the result of #${seq}`),
    );
  const tools = list(event.tools);
  const retry = number(event.attempt) > 1 && `, attempt ${text(event.attempt)}`;
  const summary = ["Sent ", plural(all.length, "message"), " to ", text(event.model), retry];
  const open = !isOwnLoop(workload) && messages.some(({ seq }) => seq == null);
  return {
    kind: "minor",
    title: messages.length
      ? disclosure(summary, parts, open)
      : muted("Asked ", text(event.model), retry),
    body: [
      event.system != null && disclosure("system prompt", () => prose(event.system)),
      all
        .filter(isInstruction)
        .map((message) => disclosure(`${message.role} message`, () => prose(message.text))),
      tools.length > 0 && disclosure(plural(tools.length, "tool"), () => tools.map(toolOffer)),
    ],
  };
}

/** @param {Json} usage */
function tokens(usage) {
  if (usage?.input == null && usage?.output == null) return "tokens unknown";
  const about = usage.estimated === true ? "about " : "";
  return `${about}${count(usage.input)} tokens in, ${count(usage.output)} out`;
}

/** @type {Reader} */
export function reply(event, { acts }) {
  const calls = list(event.toolCalls);
  const tools = clip(calls.map((call) => text(call.tool)).join(", "), INLINE_MAX);
  const isOdd = event.stop != null && !["end", "tools"].includes(event.stop);
  return {
    kind: "model",
    title: [
      h("strong", {}, "Model"),
      event.replaces == null
        ? muted(tools && `calls ${tools} · `, tokens(event.usage))
        : h("span", "pill warn", `by ${clip(event.by, 20)}, for #${clip(event.replaces, 20)}`),
      isOdd && h("span", "pill warn", "stopped: ", clip(event.ending ?? event.stop, 40)),
    ],
    body: [
      text(event.reasoning) !== "" && disclosure("reasoning", () => prose(event.reasoning)),
      prose(event.text),
      calls.map((call) => acts.untilActed(event.agent, call, toolCall(call))),
    ],
  };
}

/** @type {Reader} */
export const modelError = (event) => ({
  kind: "failure",
  title: [
    h("strong", {}, "Model error"),
    mono(event.code),
    event.retryInMs != null && muted("retry in ", duration(number(event.retryInMs))),
  ],
  body: prose(event.message),
});
