// A whole run on one line each for its tags, steps, guards and monitor.
import { h, runLink } from "./dom.js";
import { clip, count, plural, text } from "./format.js";

/** @import { Json } from "./format.js" */
/** @import { Outline, Point } from "./outline.js" */

const SLOTS = 90;
const ROWS_MAX = 24;
/** The kinds of point, from the one that matters least. */
const RANKS = ["", "message", "decided", "risky", "exposed"];

/** Where an event lies along a track. @param {number} seq @param {number} events */
export const place = (seq, events) => Math.min(1, Math.max(0, seq / Math.max(1, events - 1)));

/** @param {Point} a @param {Point} b */
const byWeight = (a, b) =>
  RANKS.indexOf(b.name ?? "") - RANKS.indexOf(a.name ?? "") || (b.score ?? 0) - (a.score ?? 0);

/** All that the points say of one event. @param {Point[]} points @param {number} seq */
export const titleAt = (points, seq) =>
  [...new Set(points.filter((point) => point.seq === seq).map(({ title }) => title))].join(" · ");

/** Points that would overlap become one, which leads to the one that matters most.
 * @param {Json} run @param {string} label @param {Point[]} points
 * @param {(point: Point) => number} [height] from 0 to 1 */
export function track(run, label, points, height) {
  const slots = Map.groupBy(points, ({ seq }) => Math.round(place(seq, run.events) * SLOTS));
  const dots = [...slots.values()].map((near) => {
    const [point] = near.toSorted(byWeight);
    const others = new Set(near.map(({ seq }) => seq)).size - 1;
    const words = clip(titleAt(near, point.seq), 400);
    const title = `${label}, event ${point.seq}: ${words}${others ? ` (+${others})` : ""}`;
    return h("a", {
      class: `dot ${point.name ?? ""}`,
      href: runLink(run.id, { event: point.seq }),
      title,
      "aria-label": title,
      "--at": place(point.seq, run.events),
      "--height": height?.(point),
    });
  });
  return h("div", "track", dots);
}

/** @param {Json} run */
export function axis(run) {
  const ends = [h("span", {}, "start"), h("span", {}, plural(run.events, "event"))];
  return [h("span"), h("div", "axis", ends)];
}

/** Its name leads to the next event with the tag, and from the last to the first.
 * @param {Json} run @param {string} name @param {Point[]} points @param {number} shown a seq */
function tagRow(run, name, points, shown) {
  const seqs = points.map(({ seq }) => seq);
  const event = seqs.includes(shown) ? seqs.find((seq) => seq > shown) : undefined;
  const link = h("a", { class: "tag", href: runLink(run.id, { event: event ?? seqs[0] }) }, name);
  const times = points.length > 1 && h("span", "muted", `×${count(points.length)}`);
  return [h("div", "label", link, times), track(run, name, points)];
}

/** Each score at its height, around a line at the threshold. A failed one is at the top.
 * @param {Json} run @param {Point[]} points */
function monitorRow(run, points) {
  const threshold = run.start?.control?.threshold;
  const level = typeof threshold === "number" ? threshold : 0;
  const [low, high] = points.reduce(
    ([least, most], { score = level }) => [Math.min(least, score), Math.max(most, score)],
    [Math.min(0, level), level],
  );
  /** @param {number} score */
  const height = (score) => (score - low) / (high - low || 1);
  const plot = track(run, "Monitor", points, ({ score }) => (score == null ? 1 : height(score)));
  const note = threshold != null && h("small", {}, `flags above ${clip(threshold, 12)}`);
  plot.classList.add("scores");
  plot.style.setProperty("--threshold", text(height(level)));
  return [h("div", "label tall muted", "Monitor", note), plot];
}

/** @param {Json} run @param {Outline} outline @param {number} shown the event that the reader is at */
export function timeline(run, outline, shown) {
  const rows = [...outline.tags]
    .slice(0, ROWS_MAX)
    .map(([name, points]) => tagRow(run, name, points, shown));
  const hidden = outline.tags.size - rows.length;
  for (const [name, points] of Object.entries({ Steps: outline.steps, Guards: outline.decisions }))
    if (points.length) rows.push([h("div", "label muted", name), track(run, name, points)]);
  if (outline.scores.length) rows.push(monitorRow(run, outline.scores));
  const attributes = { class: "card timeline", "aria-label": "Tags over the run" };
  return (
    rows.length > 0 &&
    h("section", attributes, rows, axis(run), hidden > 0 && plural(hidden, "more tag"))
  );
}
