// The page's top: which view the address names.
import { badAddress, path, values } from "./address.js";
import { Refusal, explain } from "./api.js";
import { showApprovals } from "./approvals.js";
import { startControls } from "./controls.js";
import { fill, fixed, h } from "./dom.js";
import { showExperiments } from "./experiments.js";
import { showGates } from "./gates.js";
import { arrive, leave } from "./place.js";
import { showRun } from "./run.js";
import { showRuns, showSwarms } from "./runs.js";
import { showStudy } from "./study.js";

/**
 * @typedef {object} Visit one stay in a view
 * @property {HTMLElement} root
 * @property {string} name what follows the view's name in the address
 * @property {() => Record<string, string>} values the address's query, as it is now
 * @property {AbortSignal} signal ends with the visit
 * @property {(error: unknown) => void} report shows an error, or with null clears it
 */

/** A view returns what to call when only the query changes.
 * @type {Map<string, (visit: Visit) => (() => void) | void>} */
const VIEWS = new Map(
  Object.entries({
    runs: (visit) => (visit.name ? showRun(visit) : showRuns(visit)),
    swarms: showSwarms,
    experiments: (visit) => (visit.name ? showStudy(visit) : showExperiments(visit)),
    gates: showGates,
    waiting: showApprovals,
  }),
);

/** The views whose address may go on with a name. */
const NAMED = ["runs", "experiments"];
/** With these, nothing of the view is shown, since it would pass for what the address asks. */
const ADDRESS_FAULTS = ["BAD_ADDRESS", "BAD_QUERY", "RUN_NOT_FOUND"];

/** @type {{path?: string, update?: (() => void) | void, ending?: AbortController}} */
let current = {};

/** @param {string} address without its query @returns {string[] | null} its view and its name */
function parse(address) {
  const [, section = "", name = ""] = /^#\/([^/]+)\/?([^/]*)$/.exec(address) ?? [];
  try {
    const isKnown = VIEWS.has(section) && (!name || NAMED.includes(section));
    return isKnown ? [section, decodeURIComponent(name)] : null;
  } catch {
    return null;
  }
}

/** @param {string} section */
function waysOut(section) {
  const hasQuery = Object.keys(values()).length > 0;
  return [
    hasQuery && h("a", { href: path() }, "Try it without the query"),
    path() !== `#/${section}` && h("a", { href: `#/${section}` }, `Go to the ${section}`),
  ];
}

function open() {
  const parts = parse(path());
  const [section, name] = parts ?? ["runs", ""];
  const problem = h("p", { class: "notice bad", role: "alert" });
  const exits = h("p", "exits");
  const root = h("div");
  const ending = new AbortController();
  /** @param {unknown} error */
  const report = (error) => {
    // A server that cannot be reached is the banner's to tell.
    if (ending.signal.aborted || (error instanceof TypeError && /fetch/i.test(error.message)))
      return;
    root.hidden = error instanceof Refusal && ADDRESS_FAULTS.includes(error.code);
    fill(problem, error && explain(error));
    fill(exits, root.hidden && waysOut(section));
  };

  current.ending?.abort();
  fill(fixed("main"), problem, exits, root);
  if (current.ending && path() !== current.path) {
    fixed("main").focus();
    scrollTo(0, 0);
  }
  document.title = `${name || section} · agent-cage`;
  for (const link of document.querySelectorAll("nav[aria-label=Views] a"))
    link.ariaCurrent = parts && link.getAttribute("href") === `#/${section}` ? "page" : null;
  current = { path: path(), ending };
  if (!parts) return report(badAddress("there is no such page"));
  current.update = VIEWS.get(section)?.({ root, name, values, signal: ending.signal, report });
}

function route() {
  leave();
  if (path() === current.path && current.update) current.update();
  else open();
  arrive();
}

addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  if (search instanceof HTMLElement) search.focus();
  event.preventDefault();
});
startControls();
route();
