// What a run did to its workspace, file by file.
import { explain, get } from "./api.js";
import { OUTCOME } from "./constants.js";
import { diff } from "./diff.js";
import { add, disclosure, empty, fill, h, passage, pill, runLink } from "./dom.js";
import { isGitDetail } from "./folds.js";
import { clip, plural, size, text } from "./format.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */
/** @import { Line } from "./diff.js" */
/** @import { Outline } from "./outline.js" */

const CONTEXT = 3;
const OPEN_AT_FIRST = 3;

/** Draws a batch of the items, and a button for the next.
 * @template T @param {T[]} items @param {number} batch @param {string} noun
 * @param {(item: T, index: number) => unknown} draw */
export function inBatches(items, batch, noun, draw) {
  const element = h("div");
  /** @param {number} from */
  const show = (from) => {
    const left = items.length - from - batch;
    const click = () => {
      more.remove();
      show(from + batch);
    };
    const more = h("button", { class: "unfold", click }, plural(left, `more ${noun}`));
    const drawn = items.slice(from, from + batch).map((item, i) => draw(item, from + i));
    add(element, drawn, left > 0 && more);
  };
  show(0);
  return element;
}

/** @param {Line | null} line null for a gap */
function diffLine(line) {
  if (!line) return h("div", "line gap", "⋯");
  const name = { " ": "", "-": "removed", "+": "added" }[line.sign];
  const margin = [line.before, line.after, line.sign].map((each) => h("span", {}, each));
  const ending = !line.text.endsWith("\n") && h("small", "muted", "no newline");
  return h("div", `line ${name}`, margin, passage(line.text, "mono"), ending);
}

/** @param {{before: Json, after: Json}} sides */
function comparison({ before, after }) {
  const notes = Object.entries({ Before: before, After: after }).flatMap(([name, side]) => {
    if (side?.unknown) return `${name}: not known, because ${side.unknown}.`;
    if (side?.binary) return `${name}: ${size(side.size)} of binary data.`;
    return side?.cut ? `${name}: only the start of ${size(side.size)} is compared.` : [];
  });
  const lines = after?.unknown ? [] : diff(before?.text ?? "", after?.text ?? "");
  /** @param {number} i */
  const isNear = (i) =>
    lines.slice(Math.max(0, i - CONTEXT), i + CONTEXT + 1).some((line) => line.sign !== " ");
  const shown = lines.flatMap((line, i) => (isNear(i) ? [line] : i && isNear(i - 1) ? [null] : []));
  if (!notes.length && !shown.length) notes.push("No difference in content.");
  return [notes.map((note) => h("p", "waiting", note)), inBatches(shown, 500, "line", diffLine)];
}

/** @param {Visit} visit @param {Json} run @param {Outline} outline */
export function changesPanel({ signal }, run, { changes, omitted }) {
  /** @param {Outline["changes"][number]} entry @param {number} position */
  function file({ seq, index, change }, position) {
    const about = [change.kind !== "file" && text(change.kind), text(change.mode)];
    const summary = [
      pill(change.change),
      h("span", "mono path", clip(change.path, 400)),
      h(
        "span",
        "muted",
        about.filter(Boolean).join(" "),
        change.size != null && ` · ${size(change.size)}`,
      ),
    ];
    const content = () => {
      const body = h("div", "diff", h("p", "waiting", "Reading…"));
      get(`runs/${run.id}/change`, { seq, index }, signal).then(
        (sides) => fill(body, comparison(sides)),
        (error) => fill(body, h("p", "notice bad", explain(error))),
      );
      return body;
    };
    const open = position < OPEN_AT_FIRST && change.kind !== "directory";
    return h("div", "card change", disclosure(summary, content, open));
  }

  const work = changes.filter(({ change }) => !isGitDetail(change));
  const details = changes.filter(({ change }) => isGitDetail(change));
  const advice =
    run.outcome === OUTCOME.RUNNING
      ? "The workspace is recorded when the run ends."
      : "The run's record lists no change to the workspace.";
  const long = h("a", { href: runLink(run.id, { event: omitted[0] }) }, `event ${omitted[0]}`);
  return [
    omitted.length > 0 &&
      h("p", "notice", "Very long events, such as ", long, ", are not read for this list."),
    inBatches(work, 100, "file", file),
    details.length > 0 &&
      h(
        "div",
        "inside-git",
        disclosure(`${plural(details.length, "change")} inside .git`, () =>
          inBatches(details, 100, "file", (entry) => file(entry, OPEN_AT_FIRST)),
        ),
      ),
    !changes.length && h("div", "card", empty("No changes", advice)),
  ];
}
