// The runs behind a figure, in a dialog. The address names the figure, as `runs`.
import { badAddress, changed, position, values } from "./address.js";
import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { PAGE, pager, runsTable } from "./table.js";

/**
 * @typedef {object} Figure
 * @property {string} key names it in the address
 * @property {string} title
 * @property {string} about
 * @property {Record<string, string[]>} lists of ids, oldest first: a tab for each
 */

/** The values of the address that open something behind a figure. */
export const CLOSED = { runs: "", pairs: "", pair: "", list: "", offset: "" };

/** @param {string[]} parts */
export const keyOf = (...parts) => parts.map((part) => part.replace(/[\\:]/g, "\\$&")).join(":");

/** @param {string} key */
export const runsLink = (key) => changed({ ...CLOSED, runs: key });

export class Behind {
  #shown = "";
  #dialog = h("dialog", {
    class: "wide",
    closedby: "any",
    "aria-label": "Runs behind a figure",
    close: () => this.#shown && location.replace(changed(CLOSED)),
  });

  /** @param {AbortSignal} signal */
  constructor(signal) {
    signal.addEventListener("abort", () => this.close());
  }

  close() {
    this.#shown = "";
    this.#dialog.close();
    this.#dialog.remove();
  }

  /** Follows the address. @param {Figure[]} figures @param {AbortSignal} signal */
  async update(figures, signal) {
    const { runs: key, list } = values();
    if (!key) return this.close();
    const figure = figures.find((each) => each.key === key);
    if (!figure) throw badAddress(`this page has no figure '${key}'`);
    const { title, about, lists } = figure;
    const kinds = Object.keys(lists);
    const kind = list ?? kinds.find((each) => lists[each].length) ?? kinds[0];
    if (!kinds.includes(kind)) throw badAddress(`this figure has no list '${kind}'`);
    const offset = position("offset", lists[kind].length);
    const state = JSON.stringify([figure, kind, offset]);
    if (state === this.#shown) return;

    const page = lists[kind].toReversed().slice(offset, offset + PAGE);
    const { runs } = page.length ? await get("runs", { ids: page.join() }, signal) : { runs: [] };
    /** @param {string} each */
    const tab = (each) =>
      h(
        "a",
        { href: changed({ list: each, offset: "" }), "aria-current": each === kind && "true" },
        each,
        h("span", "amount", count(lists[each].length)),
      );
    const close = h("button", { click: () => this.#dialog.close() }, "Close");
    fill(
      this.#dialog,
      h("h2", {}, title, h("span", "muted grow", about), close),
      kinds.length > 1 && h("div", "tabbar", h("div", "tabs", kinds.map(tab))),
      page.length ? runsTable(runs, { check: title }) : h("p", "waiting", "None."),
      pager(offset, lists[kind].length, (to) => changed({ offset: to || "" })),
    );
    if (this.#dialog.dataset.offset !== String(offset)) this.#dialog.scrollTop = 0;
    this.#dialog.dataset.offset = String(offset);
    // Runs that the list has not read yet are asked for again.
    this.#shown = runs.length === page.length ? state : "in part";
    if (this.#dialog.open) return;
    document.body.append(this.#dialog);
    this.#dialog.showModal();
  }
}
