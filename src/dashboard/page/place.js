// The reader's place in each entry of the history. The browser cannot keep it, since a view is
// drawn only once its answers have come.
import { fill, focusable, identity } from "./dom.js";

/** @type {Map<string, {y: number | null, focus: string}>} */
const places = new Map();
let entry = "";
/** @type {MutationObserver | undefined} */
let waiting;

history.scrollRestoration = "manual";
for (const type of ["wheel", "pointerdown", "keydown"])
  addEventListener(type, () => waiting?.disconnect(), { passive: true });

/** Call it when the address has changed, before anything is drawn. */
export function leave() {
  const focused = focusable(document.body).find((each) => each === document.activeElement);
  waiting?.disconnect();
  places.set(entry, { y: scrollY, focus: focused ? identity(focused) : "" });
}

/** Goes back to where the reader was in this entry, as soon as the view is long enough. */
export function arrive() {
  entry = history.state?.entry ?? crypto.randomUUID();
  history.replaceState({ entry }, "");
  const place = places.get(entry);
  if (!place) return;

  const restore = () => {
    const focused = focusable(document.body).find((each) => identity(each) === place.focus);
    focused?.focus({ preventScroll: true });
    if (focused) place.focus = "";
    if (place.y !== null) scrollTo(0, place.y);
    if (place.y !== null && Math.abs(scrollY - place.y) < 1) place.y = null;
    if (place.y === null && !place.focus) waiting?.disconnect();
  };
  waiting = new MutationObserver(restore);
  waiting.observe(document.body, { childList: true, subtree: true });
  restore();
}

/** Like `fill`, but the first link in view stays where it is, whatever comes or goes above it.
 * @param {HTMLElement} parent @param {unknown[]} children */
export function fillInPlace(parent, ...children) {
  /** @param {Element} element */
  const top = (element) => element.getBoundingClientRect().top;
  const links = () => [...parent.querySelectorAll("a")];
  const anchor = top(parent) < 0 ? links().find((link) => top(link) >= 0) : undefined;
  const before = anchor ? top(anchor) : 0;
  fill(parent, children);
  const successor = anchor && links().find((link) => link.href === anchor.href);
  if (successor) scrollBy(0, top(successor) - before);
}
