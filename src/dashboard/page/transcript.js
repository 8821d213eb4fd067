// A window on a run's events. What an act caused is drawn under that act, however much later it came.
import { Acts } from "./acts.js";
import { get } from "./api.js";
import { EVENT, OUTCOME } from "./constants.js";
import { add, fill, h, passage, runLink } from "./dom.js";
import { look } from "./events.js";
import { unfoldTo } from "./finder.js";
import { Fold, Programs, isFolded } from "./folds.js";
import { clip, count, duration, instant, size, text } from "./format.js";
import { raw } from "./parts.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */
/** @typedef {{events: Json[], start: number, end: number, more: boolean, damage?: string}} Stretch */

const PAGE = 200;
const HELD_MAX = 1200;
const CONTEXT = 40;

/** @param {Json} event */
const scoredReply = ({ type, reply }) => (type === EVENT.CONTROL_SCORE ? reply : undefined);

/** @param {number} last @param {number} seq which should have followed it */
function breakBetween(last, seq) {
  if (seq <= last) return `The log is out of order: event ${seq} comes after event ${last}.`;
  const [first, final] = [last + 1, seq - 1];
  return `The log lacks ${first === final ? `event ${first}` : `events ${first} to ${final}`}.`;
}

export class Transcript {
  /** The window. Its parts follow each other by bytes, since a damaged log's seqs need not.
   * @type {Stretch[]} */
  #stretches = [];
  /** The window reached the end of the log, and takes in what is new. */
  #following = true;
  /** @type {Map<number, {event: Json, row: HTMLElement, place: HTMLElement | Fold}>} */
  #drawn = new Map();
  /** Rows in which the reader has opened something outlast a redraw. @type {WeakMap<Json, HTMLElement>} */
  #touched = new WeakMap();
  /** @type {number | undefined} */
  #lastSeq;
  #acts = new Acts();
  #programs = new Programs();
  /** The last entry, if that is a fold. @type {Fold | null} */
  #fold = null;
  /** Moves of the window happen one after another. @type {Promise<unknown>} */
  #queue = Promise.resolve();
  #lost = h("p", { class: "notice", role: "status" });
  #before = h("div", "more");
  #list = h("ol", "transcript");
  #after = h("div", "more");
  element = h("div", {}, this.#lost, this.#before, this.#list, this.#after);

  /** @param {Visit} visit @param {Json} run */
  constructor(visit, run) {
    this.visit = visit;
    this.run = run;
  }

  get #held() {
    return this.#stretches.reduce((sum, { events }) => sum + events.length, 0);
  }

  get #next() {
    return (this.#lastSeq ?? -1) + 1;
  }

  get #isReaderAtEnd() {
    const { top } = this.#after.getBoundingClientRect();
    return !this.element.isConnected || top <= innerHeight + 40;
  }

  /** Takes in what is new. For a reader who is further up, it stops when the window is full.
   * @param {Json} run */
  update(run) {
    this.run = run;
    return this.#move(async () => {
      if (!this.#stretches.length)
        return this.#open(run.outcome === OUTCOME.RUNNING ? run.events - PAGE : 0);
      while (this.#following && this.#next < run.events) {
        const stretch = await this.#fetchNext();
        const isAtEnd = this.#isReaderAtEnd;
        if (!isAtEnd && this.#held + stretch.events.length > HELD_MAX) this.#following = false;
        else if (isAtEnd && run.events - this.#next > HELD_MAX) await this.#open(run.events - PAGE);
        else this.#append(stretch);
        if (isAtEnd && this.element.isConnected) this.#after.scrollIntoView({ block: "nearest" });
        if (!stretch.more) break;
      }
    });
  }

  /** @param {string} event as the address has it @param {string} [sought] a text to bring to light */
  reveal(event, sought = "") {
    const seq = /^\d{1,15}$/.test(event) ? Number(event) : NaN;
    return this.#move(async () => {
      if (!this.#drawn.has(seq) && seq >= 0) await this.#openAround(seq);
      const row = this.#drawn.get(seq)?.row;
      this.#list.querySelector(".target")?.classList.remove("target");
      fill(this.#lost, !row && event && `This run has no event ${clip(event, 40)}.`);
      if (!row) return void (event && scrollTo(0, 0));
      row.closest("details")?.setAttribute("open", "");
      row.classList.add("target");
      (unfoldTo(row, sought) ?? row).scrollIntoView({ block: "center" });
      if (!(document.activeElement instanceof HTMLInputElement)) row.focus({ preventScroll: true });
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

  /** @param {Record<string, number>} where @returns {Promise<Stretch>} */
  #fetch(where) {
    return get(`runs/${this.run.id}/stretch`, { limit: PAGE, ...where }, this.visit.signal);
  }

  #fetchNext() {
    return this.#fetch({ after: this.#stretches.at(-1)?.end ?? 0 });
  }

  /** A busy run always has more. @param {Stretch} last */
  #reachesEnd({ more }) {
    return !more || (this.run.outcome === OUTCOME.RUNNING && this.#next >= this.run.events);
  }

  /** @param {number} seq */
  async #open(seq) {
    const stretch = await this.#fetch({ from: Math.max(0, seq) });
    this.#redraw([stretch]);
    this.#following = this.#reachesEnd(stretch);
  }

  /** It stays where it is if the log has no such event. @param {number} seq */
  async #openAround(seq) {
    const { events } = await this.#fetch({ from: seq, limit: CONTEXT });
    if (!events.some((event) => event.seq === seq)) return;
    await this.#open(seq - CONTEXT);
    for (let tries = 0; tries < CONTEXT && !this.#drawn.has(seq); tries++) await this.#extend();
  }

  async #extend() {
    const stretch = await this.#fetchNext();
    this.#append(stretch);
    this.#following = this.#reachesEnd(stretch);
  }

  /** @param {Stretch} stretch */
  #append(stretch) {
    if (stretch.events.length || stretch.damage) this.#stretches.push(stretch);
    for (const event of stretch.events) this.#draw(event);
    if (this.#held <= HELD_MAX) return;
    while (this.#held > HELD_MAX - PAGE) this.#stretches.shift();
    this.#redraw(this.#stretches);
  }

  async #extendBack() {
    this.#stretches.unshift(await this.#fetch({ before: this.#stretches[0].start }));
    for (; this.#held > HELD_MAX; this.#following = false) this.#stretches.pop();
    this.#redraw(this.#stretches);
  }

  /** The first row in sight stays where it is. @param {Stretch[]} stretches */
  #redraw(stretches) {
    const rows = [...this.#drawn.values()];
    const anchor = rows.find(
      ({ row }) => row.checkVisibility() && row.getBoundingClientRect().top > 0,
    );
    const top = anchor?.row.getBoundingClientRect().top ?? 0;
    const opened = rows.filter(({ row }) => row.closest("details")?.open);
    const target = rows.find(({ row }) => row.classList.contains("target"));

    this.#stretches = stretches;
    this.#drawn.clear();
    this.#lastSeq = stretches[0].start === 0 ? -1 : undefined;
    this.#acts = new Acts();
    this.#programs = new Programs();
    this.#fold = null;
    fill(this.#list);
    for (const event of stretches.flatMap(({ events }) => events)) this.#draw(event);
    this.#drawEnds();

    /** @param {{event: Json} | undefined} drawn */
    const successor = (drawn) => this.#drawn.get(drawn?.event.seq)?.row;
    for (const drawn of opened) successor(drawn)?.closest("details")?.setAttribute("open", "");
    successor(target)?.classList.add("target");
    const moved = successor(anchor);
    if (moved) scrollBy(0, moved.getBoundingClientRect().top - top);
  }

  #drawEnds() {
    const { events, outcome } = this.run;
    const [first] = this.#drawn.keys();
    const damage = this.#stretches.at(-1)?.damage;
    /** @param {string} words @param {number} left @param {() => Promise<void>} step */
    const button = (words, left, step) =>
      h("button", { click: () => this.#move(step) }, words, left > 0 && ` (${count(left)})`);
    /** @param {string} words @param {() => number} seq */
    const jump = (words, seq) => h("button", { click: () => this.reveal(text(seq())) }, words);

    fill(
      this.#before,
      this.#stretches[0]?.start > 0 && [
        button("Earlier", first, () => this.#extendBack()),
        jump("Go to the start", () => 0),
      ],
    );
    fill(
      this.#after,
      damage && h("p", "notice bad", `The log cannot be read past here: ${damage}.`),
      !this.#following && [
        button("Later", events - this.#next, () => this.#extend()),
        jump("Go to the end", () => this.run.events - 1),
      ],
      this.#following && outcome === OUTCOME.RUNNING && h("span", "pill live", "following"),
    );
  }

  /** @param {unknown[]} content */
  #addDamage(...content) {
    this.#list.append(h("li", "notice bad damage", content));
    this.#fold = null;
  }

  /** @param {Json} event */
  #draw(event) {
    if (event.type == null) {
      const words = `A line of ${size(event.size)} is not an event.`;
      return this.#addDamage(words, event.size > 0 && passage(event.unreadable));
    }
    if (this.#lastSeq != null && event.seq !== this.#next)
      this.#addDamage(breakBetween(this.#lastSeq, event.seq));
    this.#lastSeq = event.seq;
    this.#acts.note(event);
    const fresh = this.#row(event); // Making it tells #acts of its calls.
    const row = this.#touched.get(event) ?? fresh;
    row.querySelectorAll(":scope > .title > :is(.owner, .agent)").forEach((one) => one.remove());
    const place = isFolded(event, this.run)
      ? this.#addToFold(event, row)
      : this.#addToCard(event, row);
    if (!this.#drawn.has(event.seq)) this.#drawn.set(event.seq, { event, row, place });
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

    this.#programs.add(card, event, row);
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
        for (const { events } of this.#stretches)
          if (events.includes(stub)) events[events.indexOf(stub)] = whole;
        this.#redraw(this.#stretches);
        const row = this.#drawn.get(stub.seq)?.row;
        if (row) unfoldTo(row, this.visit.values().find ?? "");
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
    const source = h("div", "source");
    const click = () => fill(source, !source.hasChildNodes() && raw(event));
    const isTimed = this.run.workload !== "imported";
    const offset = isTimed && duration(instant(event.ts) - instant(this.run.started));
    const href = runLink(this.run.id, { event: event.seq });
    const margin = h(
      "div",
      "margin",
      h("button", { click, "aria-label": `Event ${text(event.seq)} as JSON` }, "JSON"),
      h("span", { title: event.ts }, offset),
      h("a", { href, title: "A link to this event" }, `#${text(event.seq)}`),
    );
    const row = h("div", { class: "event", "data-kind": kind, tabindex: -1 });
    row.addEventListener("click", () => this.#touched.set(event, row));
    return add(row, h("div", "title", title), margin, h("div", "body", body, source));
  }
}
