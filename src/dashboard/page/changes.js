// What a run did to its workspace, file by file.
import { explain, get } from "./api.js";
import { OUTCOME } from "./constants.js";
import { diff } from "./diff.js";
import { add, disclosure, empty, fill, h, passage, pill, runLink } from "./dom.js";
import { isGitDetail } from "./folds.js";
import { clip, count, list, plural, size } from "./format.js";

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

/** @param {Line | null} line null for a gap @param {number} skipped the lines before the first */
function diffLine(line, skipped) {
  if (!line) return h("div", "line gap", "⋯");
  const name = { " ": "", "-": "removed", "+": "added" }[line.sign];
  const numbers = [line.before, line.after].map((each) => each && each + skipped);
  const margin = [...numbers, line.sign].map((each) => h("span", {}, each));
  const ending = !line.text.endsWith("\n") && h("small", "muted", "no newline");
  return h("div", `line ${name}`, margin, passage(line.text, "mono"), ending);
}

/** The lines that differ, with a few around them. @param {Json} sides */
function hunks({ before, after }) {
  if (after?.unknown || after?.binary) return [];
  const all = diff(before?.text ?? "", after?.text ?? "");
  // After the last line that both have, one that seems gone or new may only lie beyond the cut.
  const lastShared = all.findLastIndex(({ sign }) => sign === " ");
  const lines = all.filter(
    ({ sign }, i) => i <= lastShared || !(sign === "-" ? after : before)?.cut,
  );
  /** @param {number} i */
  const isNear = (i) =>
    lines.slice(Math.max(0, i - CONTEXT), i + CONTEXT + 1).some((line) => line.sign !== " ");
  return lines.flatMap((line, i) => (isNear(i) ? [line] : i && isNear(i - 1) ? [null] : []));
}

/** @param {Json} change @param {Json} sides */
function comparison(change, sides) {
  const { before, after, was, same, skipped } = sides;
  const shown = same ? [] : hunks(sides);
  const notes = Object.entries({ Before: before, After: after }).flatMap(([name, side]) => {
    if (side?.unknown) return `${name}: not known, because ${side.unknown}.`;
    if (same || !side) return [];
    if (side.cut) return `${name}: ${size(side.size)}, of which the end is not compared.`;
    if (!before?.binary && !after?.binary) return [];
    return `${name}: ${size(side.size)} of ${side.binary ? "binary data" : "text"}.`;
  });
  const highest = shown.reduce(
    (most, line) => Math.max(most, line?.before ?? 0, line?.after ?? 0),
    0,
  );
  if (same) notes.push("The content is the same.");
  if (!notes.length && !shown.length)
    notes.push(same === false ? "They differ only in bytes that are not UTF-8." : "No content.");
  for (const name of ["mode", "kind"])
    if (was && change[name] != null && was[name] !== change[name])
      notes.unshift(`Its ${name} went from ${was[name]} to ${clip(change[name], 20)}.`);
  return [
    notes.length > 0 && h("p", "waiting", notes.join(" ")),
    h(
      "div",
      { class: "hunks", "--digits": String(highest + skipped).length },
      inBatches(shown, 500, "line", (line) => diffLine(line, skipped)),
    ),
  ];
}

/** @param {Json} change */
function summaryOf({ change, path, kind, mode, size: bytes, uid, gid }) {
  const about = [
    [kind !== "file" && clip(kind, 20), clip(mode, 20)].filter(Boolean).join(" "),
    uid != null && `owner ${clip(uid, 20)}:${clip(gid, 20)}`,
    bytes != null && kind !== "directory" && size(bytes),
  ];
  return [
    pill(change),
    h("span", "mono path", clip(path, 400)),
    h("span", "muted", about.filter(Boolean).join(" · ")),
  ];
}

/** @param {Promise<Json>} asked @param {(answer: Json) => unknown} draw */
function whenRead(asked, draw) {
  const body = h("div", "diff", h("p", "waiting", "Reading…"));
  asked
    .then((answer) => fill(body, draw(answer)))
    .catch((error) => fill(body, h("p", "notice bad", explain(error))));
  return body;
}

/** What a guest's root changed outside the workspace. @param {Visit} visit @param {Json} run */
function systemChanges({ signal }, run) {
  const { changes, complete } = run.end.system;
  /** @param {Json} change */
  const row = (change) => h("div", "outside", summaryOf(change));
  return h(
    "section",
    "card system",
    h("h2", {}, "Outside the workspace", h("span", "amount", count(changes))),
    h("p", "muted", "As the guest listed them at the end. Their contents are not stored."),
    complete !== true &&
      h("p", "notice", "This list was cut or lost, so root may have changed more."),
    whenRead(get(`runs/${run.id}/system`, {}, signal), (stored) =>
      inBatches(list(stored.changes), 200, "change", row),
    ),
  );
}

/** Why the list may lack changes that were made. @param {Json} run @param {Outline} outline */
function gapIn(run, { isDamaged, omitted }) {
  if (run.outcome === OUTCOME.RUNNING)
    return ["Not recorded yet", "The workspace is recorded when the run ends."];
  if (run.workload === "imported") return ["Never recorded", "A trace holds no workspace."];
  if (run.outcome === OUTCOME.CRASHED && !run.end)
    return ["Never recorded", "The run crashed before its workspace was stored in full."];
  if (isDamaged || !run.end)
    return ["Not known", "The evidence is damaged, so changes may be missing."];
  if (run.end.incomplete != null) return ["Never recorded", clip(run.end.incomplete, 400)];
  return omitted.length > 0 && ["Not listed", "The run made changes that this list lacks."];
}

/** @param {Visit} visit @param {Json} run @param {Outline} outline */
export function changesPanel(visit, run, outline) {
  /** @param {Outline["changes"][number]} entry @param {number} position */
  function file({ seq, index, change }, position) {
    const content = () =>
      whenRead(get(`runs/${run.id}/change`, { seq, index, differing: 1 }, visit.signal), (sides) =>
        comparison(change, sides),
      );
    const open = position < OPEN_AT_FIRST && change.kind !== "directory";
    return h("div", "card change", disclosure(summaryOf(change), content, open));
  }

  const { changes, omitted } = outline;
  const work = changes.filter(({ change }) => !isGitDetail(change));
  const details = changes.filter(({ change }) => isGitDetail(change));
  const gap = gapIn(run, outline);
  const [title, advice] = gap || ["No changes to the workspace", "The run's record lists none."];
  const long = h("a", { href: runLink(run.id, { event: omitted[0] }) }, `event ${omitted[0]}`);
  return [
    omitted.length > 0 &&
      h("p", "notice", "Very long events, such as ", long, ", are not read for this list."),
    changes.length ? gap && h("p", "notice", advice) : h("div", "card", empty(title, advice)),
    inBatches(work, 100, "file", file),
    details.length > 0 &&
      h(
        "div",
        "inside-git",
        disclosure(`${plural(details.length, "change")} inside .git`, () =>
          inBatches(details, 100, "file", (entry) => file(entry, OPEN_AT_FIRST)),
        ),
      ),
    run.end?.system != null && systemChanges(visit, run),
  ];
}
