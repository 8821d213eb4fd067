// A window on a run's events. What an act caused is drawn under that act, however much later it came.
import { Acts } from "./acts.js";
import { get } from "./api.js";
import { EVENT, OUTCOME } from "./constants.js";
import { add, fill, h, runLink } from "./dom.js";
import { look, raw } from "./events.js";
import { Fold, isFolded } from "./folds.js";
import { clip, count, duration, instant, plural, size, text } from "./format.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */

const PAGE = 200;
const HELD_MAX = 1200;
const CONTEXT = 40;

/** @param {Json} event */
const scoredReply = ({ type, reply }) => (type === EVENT.CONTROL_SCORE ? reply : undefined);

export class Transcript {
  /** The window: consecutive events, of which the first has the seq `#first`. @type {Json[]} */
  #events = [];
  #first = 0;
  #following = true;
  /** @type {Map<number, {event: Json, row: HTMLElement, place: HTMLElement | Fold}>} */
  #drawn = new Map();
  #acts = new Acts();
  /** The last entry, if that is a fold. @type {Fold | null} */
  #fold = null;
  /** Moves of the window happen one after another. @type {Promise<unknown>} */
  #queue = Promise.resolve();
  #before = h("div", "more");
  #list = h("ol", "transcript");
  #after = h("div", "more");
  element = h("div", {}, this.#before, this.#list, this.#after);

  /** @param {Visit} visit @param {Json} run */
  constructor(visit, run) {
    this.visit = visit;
    this.run = run;
    if (run.outcome === OUTCOME.RUNNING) this.#first = Math.max(0, run.events - PAGE);
  }

  get #next() {
    return this.#first + this.#events.length;
  }

  /** Takes in what is new, unless the reader has moved the window away from the end.
   * @param {Json} run */
  update(run) {
    this.run = run;
    return this.#move(async () => {
      const { scrollHeight } = document.documentElement;
      const wasAtEnd = this.#events.length > 0 && innerHeight + scrollY >= scrollHeight - 40;
      const before = this.#next;
      if (!this.#following || before >= run.events) return;
      if (before > 0 && run.events - before > HELD_MAX) this.#restart(run.events - PAGE, []);
      await this.#extend(this.#events.length ? run.events : 0);
      if (wasAtEnd && this.element.isConnected) this.#after.scrollIntoView({ block: "nearest" });
    });
  }

  /** @param {number} seq */
  reveal(seq) {
    return this.#move(async () => {
      if (!this.#drawn.has(seq)) {
        this.#restart(Math.max(0, Math.min(seq, this.run.events) - CONTEXT), []);
        await this.#extend(seq + 1);
      }
      this.#list.querySelector(".target")?.classList.remove("target");
      const { row, place } = this.#drawn.get(seq) ?? {};
      if (place instanceof Fold) place.details.open = true;
      row?.classList.add("target");
      row?.scrollIntoView({ block: "center" });
      if (!(document.activeElement instanceof HTMLInputElement))
        row?.focus({ preventScroll: true });
    });
  }

  /** @param {() => Promise<void>} step */
  #move(step) {
    this.#queue = this.#queue
      .then(step)
      .then(() => this.#drawEnds())
      .catch(this.visit.report);
    return this.#queue;
  }

  /** @param {number} from @param {number} limit */
  #fetch(from, limit) {
    return get(`runs/${this.run.id}/events`, { from, limit }, this.visit.signal);
  }

  /** Adds a page, and more of them until the window reaches `until`. @param {number} until */
  async #extend(until) {
    let page;
    do {
      page = await this.#fetch(this.#next, PAGE);
      for (const event of page.events) this.#draw(event);
      this.#events.push(...page.events);
    } while (page.more && this.#next < until);
    this.#following = !page.more || this.#next >= this.run.events;
    this.damage = page.damage;
    const excess = this.#events.length - HELD_MAX;
    if (excess > 0) this.#restart(this.#first + excess + PAGE, this.#events.slice(excess + PAGE));
  }

  async #extendBack() {
    const from = Math.max(0, this.#first - PAGE);
    const anchor = this.#first;
    const earlier = [];
    while (from + earlier.length < anchor) {
      const page = await this.#fetch(from + earlier.length, anchor - from - earlier.length);
      if (!page.events.length) throw new Error(`The log is damaged: ${page.damage}.`);
      earlier.push(...page.events);
    }
    this.#restart(from, [...earlier, ...this.#events].slice(0, HELD_MAX));
    this.#following = this.#next >= this.run.events;
    this.#drawn.get(anchor)?.row.scrollIntoView({ block: "center" });
  }

  /** @param {number} first @param {Json[]} events */
  #restart(first, events) {
    this.#first = first;
    this.#events = events;
    this.#drawn.clear();
    this.#acts = new Acts();
    this.#fold = null;
    fill(this.#list);
    for (const event of events) this.#draw(event);
  }

  #drawEnds() {
    const { events, outcome } = this.run;
    /** @param {string} words @param {() => Promise<void>} step */
    const button = (words, step) => h("button", { click: () => this.#move(step) }, words);
    /** @param {string} words @param {number} seq */
    const jump = (words, seq) => h("button", { click: () => this.reveal(seq) }, words);

    fill(
      this.#before,
      this.#first > 0 && [
        button(`Earlier (${count(this.#first)})`, () => this.#extendBack()),
        jump("Go to the start", 0),
      ],
    );
    fill(
      this.#after,
      this.damage && h("p", "notice bad", `The log is damaged: ${this.damage}.`),
      !this.#following && [
        button(`Later (${count(events - this.#next)})`, () => this.#extend(0)),
        jump("Go to the end", events - 1),
      ],
      this.#following && outcome === OUTCOME.RUNNING && h("span", "pill live", "following"),
    );
  }

  /** @param {Json} event */
  #draw(event) {
    this.#acts.note(event);
    const row = this.#row(event);
    const place = isFolded(event, this.run)
      ? this.#addToFold(event, row)
      : this.#addToCard(event, row);
    this.#drawn.set(event.seq, { event, row, place });
  }

  /** @param {Json} event @param {HTMLElement} row */
  #addToFold(event, row) {
    this.#fold ??= new Fold();
    if (!this.#fold.element.parentNode) this.#list.append(this.#fold.element);
    this.#fold.add(event, row);
    return this.#fold;
  }

  /** @param {Json} event @param {HTMLElement} row */
  #addToCard(event, row) {
    const owner = event.act ?? event.cause ?? event.parent ?? scoredReply(event);
    const outer = this.#cardOf(owner);
    const isNested = outer && event.type === EVENT.ACT;
    const card = isNested
      ? h("div", "entry act nested")
      : (outer ?? h("li", `entry ${row.dataset.kind}`));

    card.append(row);
    if (event.type === EVENT.RISK) card.classList.add("flagged");
    if (outer && event.type === EVENT.CONTROL_SCORE && event.rejected === true)
      card.classList.add("rejected");
    if (isNested) outer.append(card);
    if (outer) return card;

    const title = row.querySelector(".title");
    const href = runLink(this.run.id, { event: owner });
    if (Number.isInteger(owner))
      title?.append(h("a", { class: "owner", href }, `belongs to #${owner}`));
    if (event.agent != null) title?.prepend(h("span", "agent", clip(event.agent, 40)));
    this.#list.append(card);
    this.#fold = null;
    return card;
  }

  /** The card that holds an event, if that is in the window. One that was folded comes out of its
   * fold, so that no risk is drawn there. @param {Json} seq */
  #cardOf(seq) {
    const drawn = this.#drawn.get(seq);
    if (!(drawn?.place instanceof Fold)) return drawn?.place;
    const card = h("li", `entry ${drawn.row.dataset.kind}`, drawn.row);
    drawn.place.forget(drawn.event);
    drawn.place.element.after(card);
    if (drawn.place === this.#fold) this.#fold = null;
    drawn.place = card;
    return card;
  }

  /** A very long event is fetched only when the reader asks. @param {Json} stub */
  #omitted(stub) {
    const click = () =>
      this.#move(async () => {
        const { id } = this.run;
        const whole = await get(`runs/${id}/line`, { seq: stub.seq }, this.visit.signal);
        const events = this.#events.map((event) => (event === stub ? whole : event));
        this.#restart(this.#first, events);
      });
    const load = h("button", { click }, `Load this event (${size(stub.omittedBytes)})`);
    return { kind: "failure", title: [h("strong", "mono", stub.type), load], body: null };
  }

  /** @param {Json} event */
  #row(event) {
    const isStub = event.omittedBytes && !event.prev;
    const { kind, title, body } = isStub
      ? this.#omitted(event)
      : look(event, { workload: this.run.workload, acts: this.#acts });
    const source = h("div");
    const click = () => fill(source, !source.hasChildNodes() && raw(event));
    const offset = duration(instant(event.ts) - instant(this.run.started));
    const href = runLink(this.run.id, { event: event.seq });
    const margin = h(
      "div",
      "margin",
      h("button", { click, "aria-label": `Event ${text(event.seq)} as JSON` }, "JSON"),
      h("span", { title: event.ts }, offset),
      h("a", { href, title: "A link to this event" }, `#${text(event.seq)}`),
    );
    const row = h("div", { class: "event", "data-kind": kind, tabindex: -1 });
    return add(row, h("div", "title", title), margin, h("div", "body", body, source));
  }
}

/** A search through the whole log, however little of it is in the window.
 * @param {Visit} visit */
export function finder({ name, signal, report, values }) {
  const input = h("input", {
    type: "search",
    placeholder: "Find in this run",
    "aria-label": "Find",
  });
  const status = h("span", { class: "muted", role: "status" });
  let found = { text: "", seqs: /** @type {number[]} */ ([]) };

  /** @param {boolean} backwards */
  async function step(backwards) {
    const q = input.value;
    if (q !== found.text) found = { text: q, ...(await get(`runs/${name}/find`, { q }, signal)) };
    const { seqs } = found;
    const at = Number(values().event ?? -1);
    const seq = backwards
      ? (seqs.findLast((each) => each < at) ?? seqs[seqs.length - 1])
      : (seqs.find((each) => each > at) ?? seqs[0]);
    fill(status, seqs.length > 0 && `${seqs.indexOf(seq) + 1} of `, plural(seqs.length, "event"));
    if (seqs.length) location.replace(runLink(name, { event: seq }));
  }

  input.value = values().find ?? "";
  input.addEventListener("input", () => fill(status));
  input.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && input.value) step(event.shiftKey).catch(report);
  });
  return h("div", "finder", status, input);
}
