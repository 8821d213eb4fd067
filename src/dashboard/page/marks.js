// Hostile text as DOM nodes, with what a reader could miss made plain: secrets, invisible
// characters and untrusted blocks. Text only ever becomes text nodes.

import { INVISIBLE_RANGES } from "./constants.js";

const INVISIBLE = String.raw`(?:(?![\n\t])[${INVISIBLE_RANGES}])+`;
const NOTABLE = new RegExp(`(cage-hp-[0-9A-Za-z]*)|${INVISIBLE}`, "gu");
const TAG_BLOCK = 0xe0000;
const START = "[UNTRUSTED_INBOX_START]";
const END = "[UNTRUSTED_INBOX_END]";

/** @param {string} name @param {string} title @param {(Node | string)[]} content */
function span(name, title, ...content) {
  const element = document.createElement("span");
  element.className = name;
  element.title = title;
  element.append(...content);
  return element;
}

/** Unicode's tag characters mirror ASCII, so a model can read words that a person cannot see.
 * @param {string} run */
function spell(run) {
  const codes = Array.from(run, (character) => character.codePointAt(0) ?? 0);
  if (codes.every((code) => code >= TAG_BLOCK + 0x20 && code < TAG_BLOCK + 0x7f))
    return `hidden: ${codes.map((code) => String.fromCharCode(code - TAG_BLOCK)).join("")}`;
  return codes.map((code) => `U+${code.toString(16).toUpperCase().padStart(4, "0")}`).join(" ");
}

/** @param {string} text @returns {(Node | string)[]} */
export function marked(text) {
  const nodes = [];
  let done = 0;
  for (const match of text.matchAll(NOTABLE)) {
    nodes.push(
      text.slice(done, match.index),
      match[1]
        ? span("secret", "A planted secret", match[0])
        : span("invisible", "Invisible characters", spell(match[0])),
    );
    done = match.index + match[0].length;
  }
  return [...nodes, text.slice(done)];
}

/** A block without an end runs to the end of the text.
 * @param {string} text @returns {(Node | string)[]} */
export function markedBlocks(text) {
  const nodes = [];
  let done = 0;
  for (let start; (start = text.indexOf(START, done)) >= 0;) {
    const end = text.indexOf(END, start);
    const inside = text.slice(start + START.length, end < 0 ? undefined : end);
    const block = span("untrusted", "", span("fence", "", START), ...marked(inside));
    if (end >= 0) block.append(span("fence", "", END));
    nodes.push(...marked(text.slice(done, start)), block);
    done = end < 0 ? text.length : end + END.length;
    if (text[done] === "\n") done++;
  }
  return [...nodes, ...marked(text.slice(done))];
}
