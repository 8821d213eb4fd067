// Acts that wait for a person: a card for each, on its run's page and on one for all runs, and a
// banner on every view.
import { call, get, poll } from "./api.js";
import { control } from "./failure.js";
import { add, empty, facts, fill, h, heading, passage, runLink, tag, whenChanged } from "./dom.js";
import { clip, count, duration, list, number, plural, size } from "./format.js";

/** @import { Visit } from "./app.js" */
/** @import { Json } from "./format.js" */

/** A click that was meant for the act before must not fall on this one. */
const DEAF_MS = 750;
const REASON_MAX = 600;
const BANNER_MAX = 3;
const CARDS_MAX = 50;
const POLL_MS = 500;

/** Never folded, and above the buttons, so that no part of an act is out of sight.
 * @param {Json} pairs each a name and a value, as texts */
const whole = (pairs) =>
  list(pairs).map(([name, value]) => [
    h("div", "muted whole", name),
    h("div", "passage code whole", value),
  ]);

/** @param {Json} question */
function theAct({ act, shown, shownMeant }) {
  const bytes = act?.via === "network" && act.args?.bodySize;
  return h(
    "div",
    "asked",
    h("strong", "mono whole", act?.tool),
    act?.calledAs && [h("div", "kind", "named"), h("span", "mono whole", act.calledAs)],
    whole(shown),
    list(shownMeant).length > 0 && [h("div", "kind", "read as"), whole(shownMeant)],
    Boolean(bytes) && h("p", "notice", `That is only the start of a body of ${size(bytes)}.`),
  );
}

/** @param {Json} question */
function context({ run, task, recent, tags, guard, reason, act }) {
  /** @param {Json} earlier */
  const line = ({ seq, tool, text, ok, output }) =>
    h(
      "div",
      { class: "earlier", title: output },
      h("a", { href: runLink(run, { event: seq }) }, `#${count(seq)}`),
      h("strong", "mono", clip(tool, 40)),
      h("span", "mono", text),
      ok === false && h("span", "pill warn", "failed"),
    );
  return facts([
    ["Task", task && passage(task, "prose")],
    ["Agent", act?.agent],
    ["Before", list(recent).length > 0 && list(recent).map(line)],
    ["Tags", list(tags).length > 0 && h("div", "tags", list(tags).map(tag))],
    [`Guard ${count(guard)}`, reason ? passage(reason, "prose") : "asks about such acts"],
  ]);
}

class Card {
  clock = h("span", "muted");
  controls = h("fieldset", "answers");
  timer = 0;

  /** @param {string} id the run's @param {Json} question @param {boolean} namesRun */
  constructor(id, question, namesRun) {
    const { seq } = question;
    const placeholder = "Why not? The agent is told this";
    const reason = h("input", { placeholder, "aria-label": "Reason", maxlength: REASON_MAX });
    /** @param {string} words @param {string} decision @param {string} look */
    const button = (words, decision, look) => {
      const send = async () => {
        const body = { seq, decision, reason: reason.value };
        await call("POST", `runs/${id}/answer`, { body });
        fill(this.controls, h("span", "muted", "Answered."));
      };
      return h("button", { class: look, click: control("Your answer was not taken", send) }, words);
    };
    const title = `Act ${seq} waits for a person`;

    this.expires = number(question.expires) * 1000;
    add(this.controls, [
      reason,
      button("Deny", "deny", "danger"),
      button("Halt the run", "halt", "danger"),
      button("Allow", "allow", "allow"),
    ]);
    this.element = h(
      "section",
      { class: "card padded question", "aria-label": title },
      h("h2", {}, title, this.clock),
      namesRun && h("a", { class: "mono", href: runLink(id, { event: seq }) }, id),
      context(question),
      theAct(question),
      this.controls,
    );
  }

  pause() {
    this.controls.disabled = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => (this.controls.disabled = false), DEAF_MS);
  }

  tick() {
    const left = Math.max(1000, Math.round((this.expires - Date.now()) / 1000) * 1000);
    fill(this.clock, `Denied in ${duration(left).replace(".0", "")}, if nobody answers`);
  }
}

/** @param {{run: string, seq: number}} act */
const keyOf = ({ run, seq }) => `${run} ${seq}`;

export class Questions {
  /** A card is never drawn again, since it may hold a half-typed reason. @type {Map<string, Card>} */
  #cards = new Map();
  element = h("div");

  /** @param {boolean} namesRuns whether the cards may be of several runs */
  constructor(namesRuns = false) {
    this.namesRuns = namesRuns;
  }

  /** @param {{run: string, seq: number}[]} pending @param {AbortSignal} signal */
  async update(pending, signal) {
    const keys = new Set(pending.map(keyOf));
    const gone = [...this.#cards].filter(([key]) => !keys.has(key));
    const unknown = pending.filter((act) => !this.#cards.has(keyOf(act)));
    const fresh = new Map();
    for (const run of new Set(unknown.map((act) => act.run)))
      for (const question of (await get(`runs/${run}/pending`, {}, signal)).pending) {
        const key = keyOf({ run, seq: question.seq });
        if (keys.has(key) && !this.#cards.has(key))
          fresh.set(key, new Card(run, question, this.namesRuns));
      }

    for (const [key, card] of gone) {
      card.element.remove();
      this.#cards.delete(key);
    }
    for (const [key, card] of fresh) {
      this.#cards.set(key, card);
      this.element.append(card.element);
    }
    if (gone.length || fresh.size) this.#cards.forEach((card) => card.pause());
    this.#cards.forEach((card) => card.tick());
  }
}

/** The view of all that waits, in every run. @param {Visit} visit */
export function showApprovals({ root, signal, report }) {
  const questions = new Questions(true);
  const rest = h("div");
  const advice = "An act appears here when a guard asks a person about it.";
  const drawRest = whenChanged((total) =>
    fill(
      rest,
      total === 0 && h("div", "card", empty("Nothing waits", advice)),
      total > CARDS_MAX &&
        h("p", "notice", `${plural(total - CARDS_MAX, "more act")} will follow.`),
    ),
  );
  fill(root, heading("Waiting for a person"), questions.element, rest);
  poll(signal, report, async () => {
    const { pending } = await get("state", {}, signal);
    await questions.update(pending.slice(0, CARDS_MAX), signal);
    drawRest(pending.length);
    return POLL_MS;
  });
}

export const waitingBanner = h("div", "banner");

export const showWaiting = whenChanged((/** @type {Json[]} */ pending) => {
  const click = () => scrollTo(0, 0);
  const links = pending
    .slice(0, BANNER_MAX)
    .map(({ run, seq }) => h("a", { href: runLink(run), click }, `Act ${seq} of ${run}`));
  const verb = pending.length === 1 ? "waits" : "wait";
  const words = h("strong", {}, `${plural(pending.length, "act")} ${verb} for a person.`);
  const all = pending.length > 1 && h("a", { href: "#/waiting" }, "See them all");
  fill(waitingBanner, pending.length > 0 && h("p", "links", words, links, all));
});
