// One run: its timeline, its transcript and the other tabs, kept up to date while it is live.
import { Refusal, call, explain, get, poll } from "./api.js";
import { Questions } from "./approvals.js";
import { changesPanel } from "./changes.js";
import { OUTCOME } from "./constants.js";
import { fill, h, heading, pill, runLink, whenChanged } from "./dom.js";
import { warnings } from "./events.js";
import { control } from "./failure.js";
import { Finder } from "./finder.js";
import { clip, count, list, number, when } from "./format.js";
import { journeyPanel } from "./journey.js";
import { Outline } from "./outline.js";
import { supersededNotice } from "./runs.js";
import { alarm, evidenceSection, sections } from "./sidebar.js";
import { swarmPanel } from "./swarm.js";
import { timeline } from "./timeline.js";
import { Transcript } from "./transcript.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */

const LIVE_MS = 400;

/** @param {Json} run @param {boolean} isStopping @param {HTMLElement} kill */
function header(run, isStopping, kill) {
  const version = run.start?.world?.version;
  const { script, model } = run.start?.config ?? {};
  const who = clip(run.start?.preset?.name ?? model ?? script, 200).replace(/^\/.*\//, "");
  return heading(
    [clip(run.world, 100) || "Run", version != null && h("small", {}, `v${clip(version, 20)}`)],
    pill(isStopping ? "stopping" : run.pending ? "waiting" : clip(run.outcome, 40)),
    h(
      "span",
      "muted grow about",
      who && `${who} · `,
      h("span", "mono", run.id),
      " · ",
      when(run.started),
    ),
    kill,
  );
}

/** The tabs beside the transcript. One with an `amount` of null is shown only when it is asked for.
 * It is drawn again when its `state` changes.
 * @typedef {object} Tab
 * @property {string} words
 * @property {(run: Json, outline: Outline) => number | null} amount
 * @property {(outline: Outline) => unknown} state
 * @property {(visit: Visit, run: Json, outline: Outline) => unknown} panel */
/** @type {Map<string, Tab>} */
const TABS = new Map();
TABS.set("swarm", {
  words: "Swarm",
  amount: (_, { lanes }) => lanes.size || null,
  state: ({ events }) => events,
  panel: (_, run, outline) => swarmPanel(run, outline),
});
TABS.set("secrets", {
  words: "Secrets",
  amount: (_, { secrets }) => secrets.size || null,
  state: ({ secrets, tags, isDamaged }) => [
    [...secrets.values(), ...tags.values()].map(({ length }) => length),
    isDamaged,
  ],
  panel: journeyPanel,
});
TABS.set("changes", {
  words: "Changes",
  amount: (run, { changes }) => changes.length + number(run.end?.system?.changes),
  state: ({ changes, omitted, isDamaged }) => [changes.length, omitted.length, isDamaged],
  panel: changesPanel,
});

class RunView {
  /** @type {Json} */
  run;
  /** @type {Transcript | undefined} */
  transcript;
  outline = new Outline();
  isOutlined = false;
  questions = new Questions();
  verifiedAs = "";
  isStopping = false;
  top = h("div");
  alarm = h("p", "notice bad alarm");
  strip = h("div");
  tabs = h("nav", { class: "tabs", "aria-label": "Parts of the run" });
  panel = h("div");
  evidence = h("div", {}, evidenceSection(null));
  facts = h("div");

  /** @param {Visit} visit */
  constructor(visit) {
    this.visit = visit;
    const click = control("The run was not killed", () => this.kill());
    /** One for the sidebar, and one for the top of a screen that has no room for a sidebar. */
    this.killButtons = [0, 1].map(() => h("button", { class: "danger kill", click }));
    this.finder = new Finder(visit, (link) => this.go(link));
    this.main = h("div", {}, h("div", "tabbar", this.tabs, this.finder.element), this.panel);
    visit.root.classList.add("run");
    // The browser does nothing for a link to the address that it has already.
    visit.root.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("a")?.hash === location.hash) this.navigate();
    });
  }

  get tab() {
    const { tab = "" } = this.visit.values();
    return TABS.has(tab) ? tab : "";
  }

  /** @param {string} link */
  go(link) {
    if (link === location.hash) this.navigate();
    else location.replace(link);
  }

  async kill() {
    this.isStopping = true;
    this.draw();
    try {
      await call("POST", `runs/${this.visit.name}/kill`);
    } catch (error) {
      // A run that has ended meanwhile shows how.
      if (error instanceof Refusal && error.code === "RUN_NOT_LIVE") return;
      this.isStopping = false;
      this.draw();
      throw error;
    }
  }

  drawTop = whenChanged(([isLive, isStopping]) => {
    for (const button of this.killButtons) {
      Object.assign(button, { hidden: !isLive, disabled: isStopping });
      fill(button, isStopping ? "Stopping…" : "Kill this run");
    }
    fill(
      this.top,
      header(this.run, isLive && isStopping, this.killButtons[0]),
      warnings(this.run.end),
    );
  });

  drawStrip = whenChanged(([shown]) =>
    fill(this.strip, timeline(this.run, this.outline, Number(shown ?? -1))),
  );

  drawTabs = whenChanged(([chosen, amounts]) => {
    /** @param {string} tab @param {string} words @param {number} [amount] */
    const link = (tab, words, amount) =>
      h(
        "a",
        { href: runLink(this.run.id, { tab }), "aria-current": tab === chosen && "page" },
        words,
        Boolean(amount) && h("span", "amount", count(amount)),
      );
    const others = [...TABS].map(
      ([tab, { words }], i) =>
        (amounts[i] != null || tab === chosen) && link(tab, words, amounts[i]),
    );
    fill(this.tabs, link("", "Transcript"), others);
  });

  drawPanel = whenChanged(([name, isOutlined]) => {
    const tab = TABS.get(name);
    if (!tab) fill(this.panel, this.transcript?.element);
    else if (!isOutlined) fill(this.panel, h("p", "waiting", "Reading…"));
    else fill(this.panel, tab.panel(this.visit, this.run, this.outline));
  });

  draw() {
    const { run, outline, tab } = this;
    const isLive = run.outcome === OUTCOME.RUNNING;
    const state = TABS.get(tab)?.state(outline);
    this.drawTop([isLive, this.isStopping, run.outcome, run.started, run.pending, !run.end]);
    this.drawStrip([this.visit.values().event, outline.offset, run.events]);
    this.drawTabs([tab, [...TABS.values()].map(({ amount }) => amount(run, outline))]);
    this.drawPanel(tab ? [tab, this.isOutlined, run.outcome, state] : [tab]);
    fill(this.facts, sections(run, outline));
  }

  /** Follows the address: its tab, and its event. */
  navigate() {
    if (!this.run) return;
    const { event = "", find } = this.visit.values();
    this.draw();
    if (!event && this.run.outcome !== OUTCOME.RUNNING) scrollTo(0, 0);
    return this.transcript?.reveal(this.tab ? "" : event, find);
  }

  /** Once when the page opens, and again when the run has ended. */
  async verify() {
    const { id, outcome } = this.run;
    if (this.verifiedAs === outcome) return;
    this.verifiedAs = outcome;
    const result = await get(`runs/${id}/verification`, {}, this.visit.signal).catch((error) => ({
      failure: explain(error),
    }));
    if (this.verifiedAs !== outcome) return;
    fill(this.evidence, evidenceSection(result));
    fill(this.alarm, alarm(result));
    this.outline.isDamaged ||= result.status === "tampered";
    this.draw();
  }

  /** The last line of a damaged log does not tell its length, nor how the run ended. */
  async readOutline() {
    const { outline, run, visit } = this;
    const isLive = run.outcome === OUTCOME.RUNNING;
    for (let more = !isLive || outline.events < run.events; more;) {
      const where = { after: outline.offset, outline: 1 };
      const stretch = await get(`runs/${run.id}/stretch`, where, visit.signal);
      outline.read(stretch);
      more = stretch.more && (!isLive || outline.events < run.events);
    }
    this.isOutlined = true;
    if (isLive) return;
    run.events = Math.max(run.events, outline.events);
    run.end ??= outline.end;
  }

  async refresh() {
    const { name, signal, root } = this.visit;
    this.run = await get(`runs/${name}`, {}, signal);
    const isFirst = !this.transcript;
    this.transcript ??= new Transcript(this.visit, this.run);
    if (isFirst) {
      const aside = h(
        "aside",
        {},
        this.killButtons[1],
        h("div", "card", this.evidence, this.facts),
      );
      const columns = h("div", "columns", this.main, aside);
      fill(root, this.top, this.alarm, this.questions.element, this.strip, columns);
      this.alarm.after(supersededNotice(this.visit, this.run));
    }
    await this.questions.update(
      list(this.run.pending).map((seq) => ({ run: name, seq })),
      signal,
    );
    // A link to an event goes straight there.
    if (isFirst) await this.navigate();
    await this.transcript.update(this.run);
    this.verify();
    await this.readOutline();
    this.draw();
    await this.finder.update(this.run.events);
    if (isFirst && this.visit.values().event) await this.navigate(); // The timeline has moved it.
    return this.run.outcome === OUTCOME.RUNNING ? LIVE_MS : undefined;
  }
}

/** @param {Visit} visit */
export function showRun(visit) {
  if (!/^[A-Za-z0-9-]+$/.test(visit.name))
    return visit.report(new Error("That is not a run's id."));
  const view = new RunView(visit);
  poll(visit.signal, visit.report, () => view.refresh());
  return () => void view.navigate();
}
