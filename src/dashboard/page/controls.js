// What is on every view: the kill switch, starting a run, the theme, and the state of the link.
import { Refusal, call, explain, poll, remember } from "./api.js";
import { showWaiting, waitingBanner } from "./approvals.js";
import { empty, fill, fixed, h, runLink, whenChanged } from "./dom.js";
import { control, failureBanner } from "./failure.js";

/** @import { Json } from "./format.js" */

const switchBanner = h("div", "banner stop");
const linkBanner = h("div", "banner");
/** @type {Json[]} */
let offers = [];

/** @param {Json} place */
function remedy({ path, setBy }) {
  if (setBy === "command")
    return [" It was set by a command: lift it with ", h("code", {}, "agent-cage release"), "."];
  const quoted = /^[\w./-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
  const who = setBy === "hand" ? "by hand" : "by the dashboard of another folder";
  return [` It was set ${who}, so remove it by hand: `, h("code", {}, `rm ${quoted}`)];
}

const showState = whenChanged((state) => {
  /** @type {Json[]} */
  const places = state.killSwitch;
  const isSet = places.length > 0;
  const click = control("The kill switch was not released", async () =>
    showState(await call("DELETE", "kill-switch")),
  );
  const others = places.filter((place) => !place.releasable);

  offers = state.offers;
  fixed("#start").toggleAttribute("disabled", isSet);
  fill(
    switchBanner,
    isSet &&
      h(
        "p",
        {},
        h("strong", {}, "The kill switch is set. "),
        "Every run is stopped, and none can start.",
        others.map(remedy),
      ),
    isSet && !others.length && h("button", { click }, "Release kill switch"),
  );
});

/** @param {unknown} error */
function showLink(error) {
  const words =
    error instanceof Refusal
      ? [h("strong", {}, "This page has no valid token. "), "Open the address printed by "]
      : [h("strong", {}, "The dashboard does not answer. "), "To stop all runs, use "];
  const command = error instanceof Refusal ? "agent-cage dashboard" : "agent-cage kill";
  document.body.classList.toggle("stale", Boolean(error));
  if (error || linkBanner.hasChildNodes())
    fill(linkBanner, Boolean(error) && h("p", {}, words, h("code", {}, command), "."));
}

function openStartDialog() {
  const problem = h("p", { class: "notice bad", role: "alert" });
  const terms = "What the command line offered. Never a paid provider.";
  const status = h("p", { class: "muted", role: "status" }, terms);
  const choices = h("fieldset", "offers");
  const dialog = h("dialog", {
    closedby: "any",
    "aria-label": "Start a run",
    close: () => dialog.remove(),
  });
  /** @param {Json} offer */
  const start = async (offer) => {
    choices.disabled = true;
    fill(status, "Starting. A first run with a model waits for the gates.");
    try {
      location.hash = runLink((await call("POST", "runs", { body: offer })).id);
      dialog.close();
    } catch (error) {
      fill(problem, explain(error));
      fill(status, terms);
      choices.disabled = false;
    }
  };
  /** @param {Json} offer */
  const choice = (offer) =>
    h(
      "button",
      { click: () => start(offer) },
      h("strong", {}, offer.config ?? offer.world),
      h("span", "muted", offer.script ?? (offer.config ? "config" : "swarm")),
    );
  const advice = "Name worlds, scripts or configs when you start the dashboard.";

  fill(choices, offers.map(choice));
  fill(
    dialog,
    h("h2", {}, "Start a run"),
    status,
    problem,
    offers.length ? choices : empty("Nothing is offered", advice, "agent-cage dashboard ops-desk"),
    h("button", { click: () => dialog.close() }, "Cancel"),
  );
  document.body.append(dialog);
  dialog.showModal();
}

function startTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {string | null} theme */
  const apply = (theme) => (root.dataset.theme = theme ?? (system.matches ? "dark" : "light"));

  apply(remember("theme"));
  system.addEventListener("change", () => apply(remember("theme")));
  fixed("#theme").addEventListener("click", () =>
    remember("theme", apply(root.dataset.theme === "dark" ? "light" : "dark")),
  );
}

export function startControls() {
  const setSwitch = async () => showState(await call("POST", "kill-switch"));

  startTheme();
  fill(fixed("#banners"), switchBanner, waitingBanner, linkBanner, failureBanner);
  fixed("#start").addEventListener("click", openStartDialog);
  fixed("#kill-switch").addEventListener(
    "click",
    control("The kill switch was not set", setSwitch),
  );
  poll(new AbortController().signal, showLink, async () => {
    const { pending, ...state } = await call("GET", "state");
    showState(state);
    showWaiting(pending);
    return 1000;
  });
}
