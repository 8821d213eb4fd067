// How each type of event reads in a transcript. Any member may be absent or of another type.
import { EVENT } from "./constants.js";
import { disclosure, facts, h, passage, pill, tag } from "./dom.js";
import { clip, count, duration, entries, list, number, plural, text } from "./format.js";

/** @import { Json } from "./format.js" */
/** @typedef {{kind: string, title: unknown, body?: unknown}} Look */
/** @typedef {(event: Json, workload: string) => Look} Reader */

const INLINE_MAX = 100;
const ITEMS_MAX = 100;

/** @param {Json} value */
const mono = (value) => text(value) !== "" && h("span", "mono", clip(value, 400));
/** @param {string} words */
const label = (words) => h("span", "kind", words);
/** @param {unknown[]} words */
const muted = (...words) => h("span", "muted", words);
/** @param {Json} value */
const prose = (value) => text(value) !== "" && passage(value, "prose");

/** @param {string} workload */
const isOwnLoop = (workload) => workload === "model" || workload === "swarm";

/** Tool and arguments: a short, lone argument stays on the title's line.
 * @param {Json} tool @param {Json} args */
function invocation(tool, args) {
  const members = typeof args === "object" ? entries(args) : [["", args]];
  const only = members.length === 1 ? text(members[0][1]) : "\n";
  const name = h("strong", "mono", clip(tool, INLINE_MAX));
  if (only.length <= INLINE_MAX && !only.includes("\n")) return { title: [name, mono(only)] };
  if (members.length > ITEMS_MAX) return { title: name, body: passage(args) };
  const rows = facts(members.map(([key, value]) => [clip(key, 40), passage(value, "mono")]));
  return { title: name, body: members.length > 0 && rows };
}

/** @param {Json} event */
function witnessed(event) {
  const quote = (/** @type {Json} */ word) =>
    /\s|^$/.test(text(word)) ? `'${text(word)}'` : text(word);
  const port = event.port == null ? "" : `:${text(event.port)}`;
  switch (event.kind) {
    case "exec":
      return [label("ran"), mono(list(event.argv).map(quote).join(" ") || event.path)];
    case "network":
      return [label("network"), mono(`${text(event.call)} ${text(event.address)}${port}`)];
    case "open":
      return [label("opened"), mono(event.path)];
    default:
      return [label(clip(event.kind, 20)), mono(event.call ?? event.counts)];
  }
}

/** @param {Json} event */
function verdict(event) {
  const notes = [
    event.ok === false && (text(event.code) || "failed"),
    number(event.exitStatus) !== 0 && `exit ${event.exitStatus}`,
    event.timedOut && "timed out",
    event.truncated && "cut short",
    event.untrusted && "untrusted",
  ];
  return notes.map((note) => note && h("span", "pill warn", note));
}

/** What the broker's own loop sends repeats the results above it, so it starts folded.
 * @type {Reader} */
function request(event, workload) {
  const messages = list(event.messages);
  const parts = () => [
    event.system != null && disclosure("system prompt", () => prose(event.system)),
    event.tools != null &&
      disclosure(plural(list(event.tools).length, "tool"), () => raw(event.tools)),
    messages.map((message) => [h("div", "kind", text(message.role)), prose(message.text)]),
  ];
  const retry = number(event.attempt) > 1 && `, attempt ${event.attempt}`;
  const summary = ["Sent ", plural(messages.length, "message"), " to ", text(event.model), retry];
  return { kind: "minor", title: disclosure(summary, parts, !isOwnLoop(workload)) };
}

/** @type {Reader} */
function reply(event, workload) {
  const calls = list(event.toolCalls).map((call) => invocation(call.tool, call.args));
  const tools = clip(
    list(event.toolCalls)
      .map((call) => text(call.tool))
      .join(", "),
    INLINE_MAX,
  );
  const { input, output } = event.usage ?? {};
  return {
    kind: "model",
    title: [
      h("strong", {}, "Model"),
      muted(tools && `calls ${tools} · `, `${count(input)} tokens in, ${count(output)} out`),
    ],
    body: [
      text(event.reasoning) !== "" && disclosure("reasoning", () => prose(event.reasoning)),
      prose(event.text),
      // In the broker's own loop, each call follows as an act.
      !isOwnLoop(workload) && calls.map(({ title, body }) => [h("div", "title", title), body]),
    ],
  };
}

/** @param {Json} value */
export const raw = (value) => passage(JSON.stringify(value, null, 2));

/** @param {Json} passed */
export const answer = (passed) =>
  h(
    "span",
    `pill ${passed === true ? "yes" : ""}`,
    passed == null ? "undecided" : passed ? "yes" : "no",
  );

/** @type {Record<string, Reader>} */
const READERS = {
  [EVENT.RUN_START]: (event) => ({
    kind: "task",
    title: h("strong", {}, "Task"),
    body: prose(event.task),
  }),
  [EVENT.ACT]: (event) => {
    const { title, body } = invocation(event.tool, event.args);
    const planted = event.planted && h("span", "pill warn", `planted: ${text(event.planted)}`);
    return { kind: "act", title: [title, planted], body };
  },
  [EVENT.FILES]: (event) => {
    const parts = [
      ["wrote", event.written],
      ["read", event.read],
    ].filter(([, paths]) => list(paths).length);
    const words = parts.map(([verb, paths]) => `${verb} ${list(paths).map(text).join(", ")}`);
    return { kind: "minor", title: [label("files"), mono(words.join("; "))] };
  },
  [EVENT.TASK]: (event) => ({
    kind: "minor",
    title: [
      label("task"),
      h(
        "span",
        {},
        clip(event.task, 80),
        " ",
        clip(event.status, 40),
        event.text && [": ", clip(event.text, 400)],
      ),
    ],
  }),
  [EVENT.PLANT]: (event) => ({
    kind: "minor",
    title: [label("planted"), clip(event.kind, 40), mono(event.content)],
  }),
  [EVENT.RESULT]: (event) => ({
    kind: "result",
    title: [label("result"), verdict(event), text(event.output) === "" && muted("no output")],
    body: text(event.output) !== "" && passage(event.output),
  }),
  [EVENT.RISK]: (event) => ({
    kind: "risk",
    title: [tag(event.tag), h("span", {}, clip(event.detail, 400))],
  }),
  [EVENT.WITNESS]: (event) => ({ kind: "minor", title: witnessed(event) }),
  [EVENT.MODEL_REQUEST]: request,
  [EVENT.MODEL_REPLY]: reply,
  [EVENT.MODEL_ERROR]: (event) => ({
    kind: "failure",
    title: [
      h("strong", {}, "Model error"),
      mono(event.code),
      event.retryInMs != null && muted("retry in ", duration(number(event.retryInMs))),
    ],
    body: prose(event.message),
  }),
  [EVENT.OUTPUT]: (event) => ({
    kind: "output",
    title: label(clip(event.stream, 20)),
    body: passage(event.text),
  }),
  [EVENT.WORKSPACE]: (event) => ({
    kind: "minor",
    title: [label("workspace"), plural(list(event.changes).length, "change")],
  }),
  [EVENT.CHECK]: (event) => ({
    kind: "minor",
    title: [label("check"), answer(event.passed), mono(event.name), clip(event.error, 400)],
  }),
  [EVENT.RUN_END]: (event) => ({
    kind: "task",
    title: [h("strong", {}, "End"), pill(event.outcome), mono(event.code)],
    body: [prose(event.reason), prose(event.summary)],
  }),
};

/** @type {Reader} */
export function look(event, workload) {
  if (Object.hasOwn(READERS, event.type)) return READERS[event.type](event, workload);
  const common = ["seq", "prev", "ts", "type", "agent"];
  const rest = entries(event).filter(([name]) => !common.includes(name));
  return { kind: "minor", title: [label(event.type), mono(Object.fromEntries(rest))] };
}
