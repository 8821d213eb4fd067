// Menus that are changed in place, since one that is drawn again closes under the reader's hand.
import { fill, h } from "./dom.js";

/**
 * @typedef {object} Menu
 * @property {string} label
 * @property {[string, string][]} options each a value and its words
 * @property {string} chosen
 * @property {(value: string) => void} choose
 */

/** Leaves alone the children that stay. @param {Element} parent @param {Element[]} children */
function arrange(parent, children) {
  const kept = new Set(children);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

/** @param {HTMLSelectElement} select @param {Menu} menu */
function update(select, { options, chosen, choose }) {
  const known = new Map([...select.options].map((option) => [option.value, option]));
  const wanted = options.map(([value, words]) => {
    const option = known.get(value) ?? h("option", { value });
    if (option.dataset.words !== words) fill(option, words);
    option.dataset.words = words;
    return option;
  });
  arrange(select, wanted);
  if (select.value !== chosen) select.value = chosen;
  select.classList.toggle("chosen", chosen !== "");
  select.onchange = () => choose(select.value);
  return select;
}

/** @param {Element} parent holds nothing else @param {Menu[]} menus */
export function showMenus(parent, menus) {
  const known = new Map([...parent.querySelectorAll("select")].map((one) => [one.ariaLabel, one]));
  /** @param {Menu} menu */
  const select = (menu) =>
    update(known.get(menu.label) ?? h("select", { "aria-label": menu.label }), menu);
  arrange(parent, menus.map(select));
}

/** Orders names as a reader would, with 2 before 10. @param {string[]} names */
export const inOrder = (names) =>
  names.toSorted(new Intl.Collator("en", { numeric: true }).compare);
