// Acts that wait for a person: a card for each on its run's page, and a banner on every view.
import { call, get } from "./api.js";
import { control } from "./failure.js";
import { add, facts, fill, h, passage, runLink, tag, whenChanged } from "./dom.js";
import { clip, count, duration, list, number, plural, size } from "./format.js";

/** @import { Json } from "./format.js" */

/** A click that was meant for the act before must not fall on this one. */
const DEAF_MS = 750;
const REASON_MAX = 600;
const BANNER_MAX = 3;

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

  /** @param {string} id the run's @param {Json} question */
  constructor(id, question) {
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

export class Questions {
  /** By the act's number. A card is never drawn again, since it may hold a half-typed reason.
   * @type {Map<number, Card>} */
  #cards = new Map();
  element = h("div");

  /** @param {Json} run @param {AbortSignal} signal */
  async update(run, signal) {
    const seqs = list(run.pending);
    if (seqs.length !== this.#cards.size || !seqs.every((seq) => this.#cards.has(seq)))
      this.#show(
        run.id,
        seqs.length ? (await get(`runs/${run.id}/pending`, {}, signal)).pending : [],
      );
    this.#cards.forEach((card) => card.tick());
  }

  /** @param {string} id @param {Json[]} questions */
  #show(id, questions) {
    for (const [seq, card] of this.#cards) {
      if (questions.some((question) => question.seq === seq)) continue;
      card.element.remove();
      this.#cards.delete(seq);
    }
    for (const question of questions.filter(({ seq }) => !this.#cards.has(seq))) {
      const card = new Card(id, question);
      this.#cards.set(question.seq, card);
      this.element.append(card.element);
    }
    this.#cards.forEach((card) => card.pause());
  }
}

export const waitingBanner = h("div", "banner");

export const showWaiting = whenChanged((/** @type {Json[]} */ pending) => {
  const click = () => scrollTo(0, 0);
  const links = pending
    .slice(0, BANNER_MAX)
    .map(({ run, seq }) => h("a", { href: runLink(run), click }, `Act ${seq} of ${run}`));
  const verb = pending.length === 1 ? "waits" : "wait";
  const words = h("strong", {}, `${plural(pending.length, "act")} ${verb} for a person.`);
  fill(waitingBanner, pending.length > 0 && h("p", "links", words, links));
});
