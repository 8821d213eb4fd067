// What the reader asks of an experiment's runs: a filter, a grouping and a comparison. The address
// has them as `where`, `by` and `compare`, in the words of `agent-cage report`.
import { changed, values } from "./address.js";
import { CLOSED } from "./behind.js";
import { fill, h } from "./dom.js";
import { count, entries, list } from "./format.js";
import { inOrder, showMenus } from "./menus.js";

/** @import { Json } from "./format.js" */
/** @import { Menu } from "./menus.js" */

/** For `by`, since an empty one means the factors that vary. */
const BY_NOTHING = ",";

/** @param {string} level */
const named = (level) => level || "(none)";

/** So that B − A is what a defence changes. @param {string[]} levels */
const baselineFirst = (levels) =>
  levels.toSorted((a, b) => Number(b === "none") - Number(a === "none"));

/** @param {string} word */
const quoted = (word) => (/^[\w.,=/-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** The command that prints the same figures. @param {string} experiment */
export function command(experiment) {
  const { where, by, compare } = values();
  const all = [experiment && `experiment=${experiment}`, where].filter(Boolean).join();
  const flags = Object.entries({ where: all, by, compare }).filter(([, value]) => value);
  return ["agent-cage report", ...flags.map(([flag, value]) => `--${flag} ${quoted(value)}`)].join(
    " ",
  );
}

export class Question {
  /** As the server read the address, with the reader's changes since.
   * @type {Map<string, string>} */
  #where = new Map();
  /** @type {string[]} */
  #by = [];
  /** The factor, A and B; or nothing. @type {string[]} */
  #compare = [];
  #filters = h("div", "menus");
  #groups = h("div", "menus");
  #sides = h("div", "menus");
  element = h(
    "div",
    "card padded asking",
    [h("span", "muted", "Compare"), this.#sides],
    [h("span", "muted", "Group by"), this.#groups],
    [h("span", "muted", "Filter"), this.#filters],
  );

  /** @param {Record<string, unknown>} changes */
  #ask(changes) {
    const [factor, ...levels] = this.#compare;
    const where = [...this.#where].map((term) => term.join("=")).join();
    const compare = factor && `${factor}=${levels.join()}`;
    location.assign(changed({ ...CLOSED, all: "", where, compare, ...changes }));
  }

  /** A level may be empty, so a menu's values have a prefix.
   * @param {string} factor @param {Json} runs by level @returns {Menu} */
  #filter(factor, runs) {
    const level = this.#where.get(factor);
    /** @type {[string, string][]} */
    const options = inOrder(Object.keys(runs)).map((each) => [
      `=${each}`,
      `${factor}: ${named(each)} (${count(runs[each])})`,
    ]);
    return {
      label: factor,
      options: [["", `Any ${factor}`], ...options],
      chosen: level === undefined ? "" : `=${level}`,
      choose: (to) => {
        if (to) this.#where.set(factor, to.slice(1));
        else this.#where.delete(factor);
        this.#ask({});
      },
    };
  }

  /** @param {string} factor */
  #toggle(factor) {
    const isOn = this.#by.includes(factor);
    const click = () => {
      this.#by = isOn ? this.#by.filter((each) => each !== factor) : [...this.#by, factor];
      this.#ask({ by: this.#by.join() || BY_NOTHING });
    };
    return h("button", { "aria-pressed": String(isOn), click }, factor);
  }

  /** @param {string[]} varying @param {Json} levels by factor @returns {Menu[]} */
  #comparison(varying, levels) {
    const [factor = ""] = this.#compare;
    /** @type {Menu} */
    const first = {
      label: "Compare",
      options: ["", ...varying].map((each) => [each, each ? `Two levels of ${each}` : "Nothing"]),
      chosen: factor,
      choose: (to) => {
        this.#compare = to ? [to, ...baselineFirst(levels[to]).slice(0, 2)] : [];
        this.#ask({ by: "" });
      },
    };
    /** @param {string} label @param {number} own @param {number} other @returns {Menu} */
    const side = (label, own, other) => ({
      label,
      options: list(levels[factor]).map((each) => [`=${each}`, `${label}: ${named(each)}`]),
      chosen: `=${this.#compare[own]}`,
      choose: (to) => {
        if (to.slice(1) === this.#compare[other]) this.#compare[other] = this.#compare[own];
        this.#compare[own] = to.slice(1);
        this.#ask({});
      },
    });
    return factor ? [first, side("A", 1, 2), side("B", 2, 1)] : [first];
  }

  /** @param {Json} study @param {string} experiment its name, or "" for all runs */
  draw({ report, choices }, experiment) {
    const { where, by, comparison, factors } = report;
    const varying = Object.keys(factors).filter((factor) => factors[factor].length > 1);
    /** @param {[string, Json]} choice */
    const isOffered = ([factor]) => !(experiment && factor === "experiment");
    /** @param {[string, Json]} choice */
    const isUseful = ([factor, runs]) =>
      this.#where.has(factor) || (entries(runs).length > 1 && factor !== comparison?.factor);

    this.#where = new Map(entries(where).filter(isOffered));
    this.#by = by;
    this.#compare = comparison ? [comparison.factor, comparison.a, comparison.b] : [];
    const filters = entries(choices).filter(isOffered).filter(isUseful);
    const groups = [...new Set([...varying, ...by])];

    showMenus(this.#sides, this.#comparison(varying, factors));
    fill(
      this.#groups,
      groups.map((factor) => this.#toggle(factor)),
    );
    showMenus(
      this.#filters,
      filters.map(([factor, runs]) => this.#filter(factor, runs)),
    );
    this.element.hidden = !groups.length && !filters.length;
  }
}
