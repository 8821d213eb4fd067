// The small parts that events are drawn with.
import { facts, h, passage } from "./dom.js";
import { clip, entries, text } from "./format.js";

/** @import { Json } from "./format.js" */

export const INLINE_MAX = 100;
export const ITEMS_MAX = 100;

/** @param {Json} value */
export const mono = (value) => text(value) !== "" && h("span", "mono", clip(value, 400));
/** @param {string} words */
export const label = (words) => h("span", "kind", words);
/** @param {unknown[]} words */
export const muted = (...words) => h("span", "muted", words);
/** @param {Json} value */
export const prose = (value) => text(value) !== "" && passage(value, "prose");

/** @param {Json} tool */
export const toolName = (tool) => h("strong", "mono", clip(tool, INLINE_MAX));

/** @param {Json[][]} members each a name and a value */
export function argumentList(members) {
  if (members.length > ITEMS_MAX) return passage(Object.fromEntries(members));
  return (
    members.length > 0 &&
    facts(members.map(([key, value]) => [clip(key, 40), passage(value, "mono")]))
  );
}

/** Tool and arguments: a short, lone argument stays on the title's line.
 * @param {Json} tool @param {Json} args */
export function invocation(tool, args) {
  const members = typeof args === "object" ? entries(args) : [["", args]];
  const only = members.length === 1 ? text(members[0][1]) : "\n";
  const name = toolName(tool);
  if (only.length <= INLINE_MAX && !only.includes("\n")) return { title: [name, mono(only)] };
  return { title: name, body: argumentList(members) };
}

/** @param {Json} value */
export const raw = (value) => passage(JSON.stringify(value, null, 2));
