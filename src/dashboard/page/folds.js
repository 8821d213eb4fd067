// What would bury the acts: a foreign agent's own helper programs, what it prints, and the insides
// of .git. The rules are those of src/evidence/transcript/folds.c.
import { EVENT } from "./constants.js";
import { fill, h } from "./dom.js";
import { plural, text } from "./format.js";

/** @import { Json } from "./format.js" */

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
