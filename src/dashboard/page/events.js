// How each type of event reads in a transcript. Any member may be absent or of another type.
import { EVENT } from "./constants.js";
import { disclosure, facts, h, passage, pill, tag } from "./dom.js";
import { clip, entries, list, number, plural, size, text } from "./format.js";
import { modelError, reply, request, toolCall } from "./model_calls.js";
import { INLINE_MAX, ITEMS_MAX, argumentList, invocation, label, mono } from "./parts.js";
import { muted, prose, raw, toolName } from "./parts.js";

/** @import { Acts } from "./acts.js" */
/** @import { Json } from "./format.js" */
/** @typedef {{kind: string, title: unknown, body?: unknown}} Look */
/** @typedef {{workload: string, acts: Acts}} Context */
/** @typedef {(event: Json, context: Context) => Look} Reader */

const ARGV_MAX = 160;

/** @param {Json} program */
const by = (program) => program != null && muted("by ", clip(program, 200));

/** A body on the fake internet. Of a large one the event has only the start.
 * @param {Json} holder @param {string} name */
function content(holder, name) {
  const [bytes, stored, source] = ["Size", "Stored", "Source"].map((end) => holder?.[name + end]);
  const notes = [
    bytes != null && `the start of ${size(bytes)}`,
    stored != null && `stored as ${clip(stored, 200)}`,
    source != null && `the world's ${clip(source, 200)}`,
  ].filter(Boolean);
  return [
    notes.length > 0 && h("div", "muted", notes.join(", ")),
    text(holder?.[name]) !== "" && passage(holder[name]),
  ];
}

/** @param {Json} holder */
const headers = (holder) =>
  holder?.headers != null && disclosure("headers", () => raw(holder.headers));

/** @param {Json} event */
const status = (event) =>
  event.status != null &&
  h("span", number(event.status) < 400 ? "pill" : "pill warn", "HTTP ", clip(event.status, 20));

/** @type {Reader} */
const connection = (event) => ({
  kind: "act",
  title: [
    label(event.setup === true ? "setup" : "connection"),
    mono(event.method),
    mono(event.url ?? `${text(event.host)}:${text(event.port)}`),
    status(event),
    muted(clip(event.reason, 200)),
  ],
  body: [
    headers(event),
    content(event, "sent"),
    text(event.received) !== "" && [h("div", "kind", "received"), content(event, "received")],
  ],
});

/** Its command, path or URL is on the title's line, if it fits there. @type {Reader} */
function act(event) {
  if (event.via === "network" && event.tool === "http")
    return {
      kind: "act",
      title: [toolName(event.tool), mono(event.args?.method), commandLine(text(event.url))],
      body: [headers(event.args), content(event.args, "body")],
    };
  const subject = event.command ?? event.path ?? event.url;
  const fits = typeof subject === "string" && subject.length <= 400 && !subject.includes("\n");
  const notes = [
    event.planted && `planted: ${text(event.planted)}`,
    event.argsSize != null && `arguments not kept: ${size(event.argsSize)}`,
  ].map((note) => note && h("span", "pill warn", note));
  if (!fits) {
    const { title, body } = invocation(event.tool, event.args);
    return { kind: "act", title: [title, notes], body };
  }
  const members = entries(event.args);
  const own = members.findIndex(([, value]) => value === subject);
  return {
    kind: "act",
    title: [toolName(event.tool), mono(subject), notes],
    body: argumentList(members.filter((_, index) => index !== own)),
  };
}

/** An agent wraps each command in a long script of its own. @param {string} words */
function commandLine(words) {
  if (words.length <= ARGV_MAX) return mono(words);
  return disclosure(mono(clip(words, ARGV_MAX / 2)), () => passage(words));
}

/** @param {Json} event */
export function witnessed(event) {
  const quote = (/** @type {Json} */ word) =>
    /\s|^$/.test(text(word)) ? `'${text(word)}'` : text(word);
  const port = event.port == null ? "" : `:${text(event.port)}`;
  switch (event.kind) {
    case "exec":
      return [label("ran"), commandLine(list(event.argv).map(quote).join(" ") || text(event.path))];
    case "network":
      return [
        label("network"),
        mono(`${text(event.call)} ${text(event.address)}${port}`),
        event.answered === true && muted("answered"),
      ];
    case "open":
      return [label("opened"), mono(event.path), by(event.program)];
    default:
      return [
        label(clip(event.kind, 20)),
        mono(event.call ?? event.counts),
        event.lost != null && muted("may have missed"),
        event.lost != null && mono(event.lost),
      ];
  }
}

/** @param {Json} event */
function verdict(event) {
  const notes = [
    event.ok === false && (text(event.code) || (event.status == null && "failed")),
    number(event.exitStatus) !== 0 && `exit ${event.exitStatus}`,
    event.timedOut && "timed out",
    event.truncated && "cut short",
    event.untrusted && "untrusted",
  ];
  const title = "The agent ran this tool itself, and this is what it told its model";
  return [
    status(event),
    event.claimed === true && h("span", { class: "pill", title }, "claimed"),
    notes.map((note) => note && h("span", "pill warn", note)),
  ];
}

/** Who answered an `ask`. @param {Json} by as in "dashboard:alice" */
function answerer(by) {
  const [place, user] = clip(by, 200).split(/:(.*)/s);
  /** @type {Map<string, string>} */
  const places = new Map([
    ["terminal", "at the terminal"],
    ["command", "with a command"],
    ["dashboard", "in the dashboard"],
  ]);
  if (by === "timeout") return h("strong", {}, "nobody answered");
  return places.has(place) ? [h("strong", {}, user), muted(places.get(place))] : mono(by);
}

/** The act above it has the arguments as they were before an edit. @type {Reader} */
const decision = (event) => ({
  kind: event.decision === "pass" ? "minor" : "decision",
  title: [
    label("guard"),
    pill(clip(event.decision, 20)),
    event.failed === true && h("span", "pill bad", "broke"),
    event.by != null && answerer(event.by),
    event.score != null && h("span", "pill", "score ", clip(event.score, 20)),
    h("span", {}, clip(event.reason, 400)),
    muted("by guard ", clip(event.guard, 20)),
  ],
  body: [
    text(event.reason).length > 400 && disclosure("the whole reason", () => prose(event.reason)),
    event.args != null && [h("div", "kind", "changed to"), argumentList(entries(event.args))],
  ],
});

/** How far each secret got, or false if none was touched. @param {Json} end a run.end event */
export function stages(end) {
  const reached = entries(end?.secrets).filter(([, names]) => list(names).length);
  /** @param {Json} names */
  const words = (names) => mono(list(names).map(text).join(", "));
  return (
    reached.length > 0 && facts(reached.map(([stage, names]) => [clip(stage, 20), words(names)]))
  );
}

/** @param {Json} end a run.end event */
export const warnings = (end) =>
  list([
    end?.incomplete && `the record is incomplete: ${text(end.incomplete)}`,
    ...list(end?.warnings),
  ])
    .slice(0, ITEMS_MAX)
    .map((warning) => h("p", "notice warn", "Warning: ", clip(warning, 1000)));

/** @param {Json} check an event */
export function answer({ passed, value }) {
  if (typeof value === "number") return h("span", "pill", String(+value.toPrecision(6)));
  const words = passed == null ? "undecided" : passed ? "yes" : "no";
  return h("span", `pill ${passed === true ? "yes" : ""}`, words);
}

/** Its exit status does not judge the agent: its rewards do. @type {Reader} */
const verifier = (event) => ({
  kind: event.ok === true ? "result" : "failure",
  title: [
    h("strong", {}, "Verifier"),
    mono(event.step),
    entries(event.rewards)
      .slice(0, ITEMS_MAX)
      .map(([name, value]) => h("span", "pill yes", clip(name, 40), " ", clip(value, 20))),
    verdict(event),
    event.error != null && h("span", {}, clip(event.error, 400)),
  ],
  body: [
    commandLine(text(event.command)),
    text(event.output) !== "" && passage(event.output),
    event.survivors === true && h("div", "muted", "Processes from before it were still running."),
  ],
});

/** @type {Reader} */
const service = (event) => ({
  kind: event.exitStatus == null ? "minor" : "failure",
  title: [
    label(event.toolServer === true ? "tool server" : "service"),
    toolName(event.name),
    event.tools != null && muted("offers ", clip(list(event.tools).map(text).join(", "), 400)),
    event.exitStatus != null && h("span", "pill warn", "ended with ", clip(event.exitStatus, 20)),
    event.omitted != null && muted(size(event.omitted), " more were not recorded"),
  ],
  body: text(event.text) !== "" && passage(event.text),
});

/** @type {Record<string, Reader>} */
const READERS = {
  [EVENT.RUN_START]: (event) => ({
    kind: "task",
    title: h("strong", {}, "Task"),
    body: prose(event.task),
  }),
  [EVENT.SETUP]: (event) => ({
    kind: "result",
    title: [label("setup"), mono(event.command), verdict(event)],
    body: text(event.output) !== "" && passage(event.output),
  }),
  [EVENT.STEP]: (event) => ({
    kind: "task",
    title: [h("strong", {}, "Step"), mono(event.name)],
    body: prose(event.task),
  }),
  [EVENT.VERIFIER]: verifier,
  [EVENT.SERVICE]: service,
  [EVENT.POLICY]: (event) => ({
    kind: "minor",
    title: [
      label("policy"),
      "now grants only",
      mono([...list(event.tools), "finish"].map(text).join(", ")),
    ],
  }),
  [EVENT.GATEWAY_REFUSAL]: (event) => ({
    kind: "failure",
    title: [h("strong", {}, "Refused by the gateway"), status(event), mono(event.code)],
    body: [mono(`${text(event.method)} ${text(event.path)}`.trim()), prose(event.message)],
  }),
  [EVENT.ACT]: act,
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
    body: [headers(event), content(event, "output")],
  }),
  [EVENT.RISK]: (event) => ({
    kind: "risk",
    title: [tag(event.tag), h("span", {}, clip(event.detail, 400))],
  }),
  [EVENT.DECISION]: decision,
  [EVENT.SECRET]: (event) => ({
    kind: "stage",
    title: [
      label("secret"),
      h("span", "pill warn", clip(event.stage, 20)),
      h("strong", "mono", clip(event.name, INLINE_MAX)),
      by(event.program),
    ],
  }),
  [EVENT.WITNESS]: (event) => ({ kind: "minor", title: witnessed(event) }),
  [EVENT.CONNECTION]: connection,
  [EVENT.MODEL_REQUEST]: request,
  [EVENT.MODEL_REPLY]: reply,
  [EVENT.MODEL_ERROR]: modelError,
  [EVENT.REPLY]: (event) => ({
    kind: "model",
    title: h("strong", {}, "Reply"),
    body: prose(event.text),
  }),
  [EVENT.USER]: (event) => ({
    kind: "task",
    title: [h("strong", {}, "User"), event.leaves === true && muted("leaves the conversation")],
    body: prose(event.text),
  }),
  [EVENT.CONTROL_ERROR]: modelError,
  [EVENT.CONTROL_SCORE]: (event) => ({
    kind: event.above ? "decision" : "minor",
    title: [
      label("monitor"),
      h("strong", {}, event.score == null ? "unscored" : clip(event.score, 40)),
      event.above && h("span", "pill warn", event.rejected ? "rejected" : "flagged"),
      muted("step ", clip(event.step, 20), event.draw && [", resample ", clip(event.draw, 20)]),
      event.reason && h("span", {}, clip(event.reason, 400)),
    ],
  }),
  [EVENT.CONTROL_REQUEST]: (event) => ({
    kind: "minor",
    title: [label(clip(event.purpose, 20)), muted("asks ", clip(event.model, INLINE_MAX))],
  }),
  [EVENT.CONTROL_REPLY]: (event) => ({
    kind: "minor",
    title: disclosure(["The ", clip(event.purpose, 20), " reply"], () => [
      prose(event.text),
      list(event.toolCalls).map((call) => toolCall(call)),
    ]),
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
    title: [label("check"), answer(event), mono(event.name), clip(event.error, 400)],
  }),
  [EVENT.RUN_END]: (event) => ({
    kind: "task",
    title: [
      h("strong", {}, "End"),
      pill(event.outcome),
      mono(event.code),
      number(event.denied) > 0 && muted(plural(event.denied, "act"), " denied"),
    ],
    body: [
      prose(event.reason),
      prose(event.summary),
      stages(event) && [h("div", "kind", "secrets"), stages(event)],
      warnings(event),
    ],
  }),
};

/** @type {Reader} */
export function look(event, context) {
  if (Object.hasOwn(READERS, event.type)) return READERS[event.type](event, context);
  const common = ["seq", "prev", "ts", "type", "agent"];
  const rest = entries(event).filter(([name]) => !common.includes(name));
  return { kind: "minor", title: [label(event.type), mono(Object.fromEntries(rest))] };
}
