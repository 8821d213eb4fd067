// The page's top: which view the address names.
import { explain } from "./api.js";
import { showApprovals } from "./approvals.js";
import { startControls } from "./controls.js";
import { empty, fill, fixed, h } from "./dom.js";
import { showExperiments } from "./experiments.js";
import { showGates } from "./gates.js";
import { showRun } from "./run.js";
import { showRuns, showSwarms } from "./runs.js";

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
    experiments: showExperiments,
    gates: showGates,
    waiting: showApprovals,
  }),
);

/** @type {{path?: string, update?: (() => void) | void, ending?: AbortController}} */
let current = {};

const values = () => Object.fromEntries(new URLSearchParams(location.hash.split("?")[1]));

function route() {
  const path = location.hash.split("?")[0] || "#/runs";
  if (path === current.path && current.update) return current.update();

  const [, section = "runs", name = ""] = path.split("/");
  const problem = h("p", { class: "notice bad", role: "alert" });
  const root = h("div");
  const ending = new AbortController();
  const view = VIEWS.get(section);
  /** @param {unknown} error */
  const report = (error) => {
    // A server that cannot be reached is the banner's to tell.
    if (!ending.signal.aborted && !(error instanceof TypeError && /fetch/i.test(error.message)))
      fill(problem, error && explain(error));
  };

  current.ending?.abort();
  fill(fixed("main"), problem, root);
  if (current.ending && path !== current.path) {
    fixed("main").focus();
    scrollTo(0, 0);
  }
  document.title = `${name || section} · agent-cage`;
  for (const link of document.querySelectorAll("nav[aria-label=Views] a"))
    link.ariaCurrent = link.getAttribute("href") === `#/${section}` ? "page" : null;
  if (!view) fill(root, empty("No such page", "Choose a view from the bar above."));
  current = { path, ending, update: view?.({ root, name, values, signal: ending.signal, report }) };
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
