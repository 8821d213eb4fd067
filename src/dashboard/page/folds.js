// What would bury the acts: a foreign agent's own helper programs, what it prints, and the insides
// of .git. The rules are those of src/evidence/transcript/folds.c.
import { EVENT } from "./constants.js";
import { fill, h } from "./dom.js";
import { plural, text } from "./format.js";

/** @import { Json } from "./format.js" */

const PROGRAMS_SHOWN = 8;

/** @param {Json} event */
const isHelper = ({ type, kind, act, launch }) =>
  type === EVENT.WITNESS && kind === "exec" && act == null && launch !== true;

/** @param {Json} event @param {Json} run */
export const isFolded = (event, run) =>
  isHelper(event) || (event.type === EVENT.OUTPUT && run.start?.config?.model != null);

/** Git runs what its hooks and its configs name, so a change to one of those is no mere detail.
 * @param {Json} change */
export function isGitDetail({ path, target, omitted }) {
  const inside = /\/\.git\/.*/s.exec(`/${text(path)}`)?.[0];
  if (!inside || target != null || omitted != null) return false;
  return inside.includes("/hooks/") ? inside.endsWith(".sample") : !/\/config[^/]*$/.test(inside);
}

/** An entry of the transcript that holds rows behind their count. */
export class Fold {
  #summary = h("summary");
  #programs = 0;
  #outputs = 0;
  details = h("details", {}, this.#summary);
  element = h("li", "entry minor fold", this.details);

  /** @param {Json} event @param {HTMLElement} row */
  add(event, row) {
    this.details.append(row);
    this.#count(event, 1);
  }

  /** Its row has been moved elsewhere. @param {Json} event */
  forget(event) {
    this.#count(event, -1);
  }

  /** @param {Json} event @param {number} step */
  #count(event, step) {
    if (isHelper(event)) this.#programs += step;
    else this.#outputs += step;
    const words = [
      this.#programs > 0 && `${plural(this.#programs, "program")} outside any act`,
      this.#outputs > 0 && `${plural(this.#outputs, "piece")} of the agent's output`,
    ].filter(Boolean);
    fill(this.#summary, words.join(" · "));
    this.element.hidden = !words.length;
  }
}

/** A build starts hundreds of programs. Past the first few, those of an act go behind their count. */
export class Programs {
  /** @type {Map<HTMLElement, {count: number, fold: HTMLDetailsElement}>} */
  #byCard = new Map();
  /** The last row that was folded. @type {HTMLElement | undefined} */
  #last;

  /** Puts any row in its card. @param {HTMLElement} card @param {Json} event @param {HTMLElement} row */
  add(card, event, row) {
    // A tag or a stage follows the program that caused it, which then stays in view.
    const fold = this.#last?.parentElement;
    if (fold && [EVENT.RISK, EVENT.SECRET].some((type) => type === event.type)) {
      fold.parentElement?.append(this.#last ?? "");
      recount(fold);
    }
    this.#last = undefined;
    if (event.type !== EVENT.WITNESS || event.kind !== "exec") return card.append(row);

    const programs = this.#byCard.get(card) ?? {
      count: 0,
      fold: h("details", "programs", h("summary")),
    };
    this.#byCard.set(card, programs);
    if (++programs.count <= PROGRAMS_SHOWN) return card.append(row);
    if (!programs.fold.parentNode) card.append(programs.fold);
    programs.fold.append(row);
    recount(programs.fold);
    this.#last = row;
  }
}

/** @param {HTMLElement} fold */
function recount(fold) {
  fold.hidden = fold.childElementCount === 1;
  fill(fold.children[0], plural(fold.childElementCount - 1, "more program"));
}
