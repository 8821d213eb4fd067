// Building the page. No markup is ever parsed, and the server's policy makes the browser refuse to.
import { OUTCOME, TAG } from "./constants.js";
import { count, text } from "./format.js";
import { marked, markedBlocks } from "./marks.js";

/** @import { Json } from "./format.js" */

const FOLD_CHARACTERS = 1500;
const FOLD_LINES = 14;
const UNFOLD_CHARACTERS = 50_000;

/** Appends nodes, lists, and anything else as marked text. Passes over null and false.
 * @template {Element} T @param {T} parent @param {unknown[]} children */
export function add(parent, ...children) {
  for (const child of children) {
    if (Array.isArray(child)) child.forEach((each) => add(parent, each));
    else if (child instanceof Node) parent.append(child);
    else if (child != null && child !== false)
      marked(text(child)).forEach((node) => parent.append(node));
  }
  return parent;
}

/** @param {Element} parent */
export const focusable = (parent) =>
  /** @type {HTMLElement[]} */ ([...parent.querySelectorAll("a, button, select, summary")]);

/** What a control still has when it is drawn again. @param {Element} element */
export const identity = (element) =>
  element.getAttribute("href") ?? element.ariaLabel ?? element.textContent ?? "";

/** Replaces the children. If one had the focus, its like gets it, or else the one in its place.
 * @param {Element} parent @param {unknown[]} children */
export function fill(parent, ...children) {
  const focused = document.activeElement;
  const had = parent.contains(focused) ? focusable(parent) : [];
  const index = had.findIndex((element) => element === focused);
  parent.replaceChildren();
  add(parent, children);
  if (index < 0) return;
  const now = focusable(parent);
  const likes = now.filter((element) => identity(element) === identity(had[index]));
  const successor = likes.includes(now[index]) ? now[index] : (likes[0] ?? now[index]);
  successor?.focus({ preventScroll: true });
}

/** An element. A function is a listener, and a name that starts with "--" is a CSS variable.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag @param {string | Record<string, unknown>} attributes or only a class
 * @param {unknown[]} children */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (value == null || value === false || (name === "class" && !value)) continue;
    if (typeof value === "function") element.addEventListener(name, (event) => value(event));
    else if (name.startsWith("--")) element.style.setProperty(name, text(value));
    else element.setAttribute(name, text(value));
  }
  return add(element, children);
}

/** @param {string} selector of an element of index.html */
export const fixed = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** A query string with its "?", without the empty values. @param {Record<string, unknown>} values */
export function query(values) {
  const pairs = Object.entries(values).map(([name, value]) => [name, text(value)]);
  const encoded = new URLSearchParams(pairs.filter(([, value]) => value)).toString();
  return encoded && `?${encoded}`;
}

/** @param {Json} id @param {Record<string, unknown>} values */
export const runLink = (id, values = {}) =>
  `#/runs/${text(id).replace(/[^\w-]/g, "")}${query(values)}`;

/** Text of any length, folded if it is long. @param {Json} value @param {string} [name] a class */
export function passage(value, name = "code") {
  const whole = text(value).replace(/\n$/, "");
  const element = h("div", `passage ${name}`);
  /** @param {number} length */
  const show = (length) => {
    const shown = whole.length - length < 200 ? whole : whole.slice(0, length);
    const click = () => show(length + UNFOLD_CHARACTERS);
    const rest = `Show ${count(whole.length - length)} more characters`;
    fill(
      element,
      markedBlocks(shown),
      shown !== whole && h("button", { class: "unfold", click }, rest),
    );
  };
  show(whole.slice(0, FOLD_CHARACTERS).split("\n", FOLD_LINES).join("\n").length);
  return element;
}

/** Its content is made when it is first opened.
 * @param {unknown} summary @param {() => unknown} content */
export function disclosure(summary, content, open = false) {
  const element = h("details", { open }, h("summary", {}, summary));
  const make = () => element.open && element.childNodes.length === 1 && add(element, content());
  element.addEventListener("toggle", make);
  make();
  return element;
}

/** @type {Map<string, string>} */
const TONES = new Map(
  Object.entries({
    good: [OUTCOME.COMPLETED, "intact", "anchored", "TESTED_PASS", "created", "allow", "resisted"],
    live: [OUTCOME.RUNNING],
    yes: ["ask"],
    warn: [
      ...[OUTCOME.HALTED, OUTCOME.LIMIT, OUTCOME.REFUSED, OUTCOME.INTERRUPTED],
      ...["BLOCKED", "NEEDS_HUMAN", "changed", "waiting", "deny", "edit", "inconclusive"],
    ],
    bad: [
      ...[OUTCOME.KILLED, OUTCOME.ERROR, OUTCOME.CRASHED, OUTCOME.UNLISTED],
      ...["tampered", "missing", "TESTED_FAIL", "deleted", "halt", "hijacked"],
    ],
  }).flatMap(([tone, words]) => words.map((word) => [word, tone])),
);

/** @param {Json} state an outcome, or any other status */
export const pill = (state) =>
  h("span", `pill ${TONES.get(state) ?? ""}`, text(state) || "unknown");

/** @param {Json} name */
export function tag(name) {
  const title = Object.values(TAG).includes(name) ? "A built-in tag" : "A tag of this world's";
  return h("span", { class: "tag", title }, text(name));
}

/** @param {unknown[]} heads @param {unknown[]} rows */
export function table(heads, rows, name = "") {
  const cells = heads.map((head) => h("th", { scope: "col" }, head));
  return h("table", name, h("thead", {}, h("tr", {}, cells)), h("tbody", {}, rows));
}

/** Rows without a value are left out. @param {[unknown, unknown][]} rows */
export function facts(rows) {
  const known = rows.filter(([, value]) => value != null && value !== "" && value !== false);
  const cells = known.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl", "facts", cells);
}

/** @param {string} title @param {unknown} advice @param {string} [command] what to run */
export function empty(title, advice, command) {
  const example = command && h("code", {}, command);
  return h("div", "empty", h("h2", {}, title), h("p", {}, advice), example);
}

/** @param {unknown} title @param {unknown[]} beside */
export const heading = (title, ...beside) => h("div", "heading", h("h1", {}, title), beside);

/** @param {number} part @param {number} whole @param {string} label */
export const meter = (part, whole, label) =>
  h("progress", { value: Math.min(part || 0, whole), max: whole || 1, "aria-label": label });

/** Returns a function that calls `draw` only with a value that differs from the last, so that
 * polling does not disturb a selection or an open menu. @param {(value: Json) => void} draw */
export function whenChanged(draw) {
  let last = "";
  return (/** @type {Json} */ value) => {
    const next = JSON.stringify(value);
    if (next !== last) draw(value);
    last = next;
  };
}
