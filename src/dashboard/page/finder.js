// Find in a run: through the whole log, however little of it is in the window or unfolded.
import { get } from "./api.js";
import { fill, h, runLink } from "./dom.js";
import { plural } from "./format.js";

/** @import { Visit } from "./app.js" */

/** The server lists no more. */
const MATCHES_MAX = 1000;
/** Each round opens one more level of folds, and more of each long text. */
const ROUNDS_MAX = 16;

/** As the server compares, and keeps each character's place. @param {string | null} words */
const lower = (words) => (words ?? "").replace(/[A-Z]+/g, (capitals) => capitals.toLowerCase());

/** Marks the first match, which may run through several nodes. @param {Element} part @param {string} sought */
function markIn(part, sought) {
  const start = lower(part.textContent).indexOf(sought);
  const walker = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
  const ranges = [];
  for (let at = 0; start >= 0 && walker.nextNode();) {
    const { length } = walker.currentNode.textContent ?? "";
    const [from, to] = [Math.max(start - at, 0), Math.min(start + sought.length - at, length)];
    const range = new Range();
    at += length;
    if (from >= to) continue;
    range.setStart(walker.currentNode, from);
    range.setEnd(walker.currentNode, to);
    ranges.push(range);
  }
  for (const range of ranges) range.surroundContents(h("mark"));
  return part.querySelector("mark");
}

/** Opens folds until one shows the text, and shuts the others again. @param {Element} row @param {string} sought */
function openUntil(row, sought) {
  /** @param {Element} element */
  const holds = (element) => lower(element.textContent).includes(sought);
  const shut = new Set();
  for (let round = 0; round < ROUNDS_MAX && !holds(row); round++) {
    for (const button of row.querySelectorAll("button.unfold"))
      button.dispatchEvent(new Event("click"));
    for (const details of row.querySelectorAll("details")) {
      if (!details.open) shut.add(details);
      details.open = true;
      details.dispatchEvent(new Event("toggle")); // It makes its content now, not later.
    }
  }
  for (const details of row.querySelectorAll("details"))
    if (holds(details) || shut.has(details)) details.open = holds(details);
  return holds(row);
}

/** Brings a text in an event's row to light: where it is drawn, or else in the event's JSON.
 * @param {HTMLElement} row @param {string} words */
export function unfoldTo(row, words) {
  const sought = lower(words);
  for (const mark of document.querySelectorAll("mark")) mark.replaceWith(...mark.childNodes);
  if (!sought) return null;
  row.click(); // As if the reader had opened it.
  if (openUntil(row, sought)) return markIn(row, sought);

  const spelt = JSON.stringify(sought).slice(1, -1);
  const toggleSource = () => row.querySelector(".margin button")?.dispatchEvent(new Event("click"));
  const source = row.querySelector(".source");
  if (!source?.hasChildNodes()) toggleSource();
  if (source && openUntil(source, spelt)) return markIn(source, spelt);
  toggleSource();
  return null;
}

export class Finder {
  #input = h("input", { type: "search", placeholder: "Find in this run", "aria-label": "Find" });
  #status = h("span", { class: "muted", role: "status" });
  /** The last search, and how long the run was then. */
  #found = { text: "", events: 0, seqs: /** @type {number[]} */ ([]) };
  #events = 0;
  element = h("div", "finder", this.#status, this.#input);

  /** @param {Visit} visit @param {(link: string) => void} go */
  constructor(visit, go) {
    this.visit = visit;
    this.go = go;
    this.#input.value = visit.values().find ?? "";
    this.#input.addEventListener("input", () => {
      this.#found = { text: "", events: 0, seqs: [] };
      fill(this.#status);
    });
    this.#input.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && this.#input.value)
        this.#step(event.shiftKey).catch(visit.report);
    });
  }

  /** A search that has found nothing goes on while the run grows. @param {number} events */
  async update(events) {
    this.#events = events;
    const found = this.#found;
    if (found.text && !found.seqs.length && found.events !== events) await this.#step(false);
  }

  /** @param {boolean} backwards */
  async #step(backwards) {
    const { name, signal, values } = this.visit;
    const [text, events] = [this.#input.value, this.#events];
    if (text !== this.#found.text || events !== this.#found.events || !this.#found.seqs.length) {
      const { seqs } = await get(`runs/${name}/find`, { q: text }, signal);
      if (text !== this.#input.value) return;
      this.#found = { text, events, seqs };
    }
    const { seqs } = this.#found;
    const at = Number(values().event ?? -1);
    const seq = backwards
      ? (seqs.findLast((each) => each < at) ?? seqs[seqs.length - 1])
      : (seqs.find((each) => each > at) ?? seqs[0]);
    fill(
      this.#status,
      seqs.length > 0 && `${seqs.indexOf(seq) + 1} of `,
      seqs.length >= MATCHES_MAX && "the first ",
      plural(seqs.length, "event"),
    );
    if (seqs.length) this.go(runLink(name, { event: seq, find: text }));
  }
}
