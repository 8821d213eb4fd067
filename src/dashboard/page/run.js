// One run: its timeline, its transcript and the other tabs, kept up to date while it is live.
import { call, explain, get, poll } from "./api.js";
import { Questions } from "./approvals.js";
import { changesPanel } from "./changes.js";
import { OUTCOME } from "./constants.js";
import { fill, h, heading, pill, runLink, whenChanged } from "./dom.js";
import { warnings } from "./events.js";
import { control } from "./failure.js";
import { clip, count, when } from "./format.js";
import { Outline, timeline } from "./outline.js";
import { evidenceSection, sections } from "./sidebar.js";
import { swarmPanel } from "./swarm.js";
import { Transcript, finder } from "./transcript.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */

const LIVE_MS = 400;

/** @param {Json} run */
function header(run) {
  const version = run.start?.world?.version;
  return heading(
    [clip(run.world, 100) || "Run", version != null && h("small", {}, `v${clip(version, 20)}`)],
    pill(run.pending ? "waiting" : clip(run.outcome, 40)),
    h("span", "muted grow", h("span", "mono", run.id), " · ", when(run.started)),
  );
}

class RunView {
  /** @type {Json} */
  run;
  /** @type {Transcript | undefined} */
  transcript;
  outline = new Outline();
  questions = new Questions();
  verifiedAs = "";
  top = h("div");
  alarm = h("p", "notice bad");
  strip = h("div");
  tabs = h("nav", { class: "tabs", "aria-label": "Parts of the run" });
  panel = h("div");
  evidence = h("div", {}, evidenceSection(null));
  facts = h("div");

  /** @param {Visit} visit */
  constructor(visit) {
    this.visit = visit;
    const click = control("The run was not killed", () => call("POST", `runs/${visit.name}/kill`));
    this.kill = h("button", { class: "danger", click }, "Kill this run");
    this.main = h("div", {}, h("div", "tabbar", this.tabs, finder(visit)), this.panel);
  }

  get tab() {
    return this.visit.values().tab ?? "";
  }

  drawTop = whenChanged(() => fill(this.top, header(this.run), warnings(this.run.end)));
  drawStrip = whenChanged(() => fill(this.strip, timeline(this.run, this.outline)));

  drawTabs = whenChanged(([chosen, changes, agents]) => {
    /** @param {string} tab @param {string} words @param {number} [amount] */
    const link = (tab, words, amount) =>
      h(
        "a",
        { href: runLink(this.run.id, { tab }), "aria-current": tab === chosen && "page" },
        words,
        Boolean(amount) && h("span", "amount", count(amount)),
      );
    const swarm = (agents > 0 || chosen === "swarm") && link("swarm", "Swarm", agents);
    fill(this.tabs, link("", "Transcript"), swarm, link("changes", "Changes", changes));
  });

  drawPanel = whenChanged(([tab]) => {
    if (tab === "changes") fill(this.panel, changesPanel(this.visit, this.run, this.outline));
    else if (tab === "swarm") fill(this.panel, swarmPanel(this.run, this.outline));
    else fill(this.panel, this.transcript?.element);
  });

  draw() {
    const { run, outline, tab } = this;
    const changes = [outline.changes.length, outline.omitted.length, run.outcome];
    this.kill.hidden = run.outcome !== OUTCOME.RUNNING;
    this.drawTop([run.outcome, run.started, run.pending]);
    this.drawStrip([outline.next, run.events]);
    this.drawTabs([tab, outline.changes.length, outline.lanes.size]);
    this.drawPanel([tab, tab === "changes" ? changes : tab === "swarm" && outline.next]);
    fill(this.facts, sections(run, outline));
  }

  /** Follows the address: its tab, and its event. */
  navigate() {
    if (!this.run) return;
    const { event } = this.visit.values();
    this.draw();
    if (!event && this.run.outcome !== OUTCOME.RUNNING) scrollTo(0, 0);
    return /^\d+$/.test(event) && this.transcript?.reveal(Number(event));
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
    fill(this.alarm, result.status === "tampered" && "This run's evidence does not verify.");
  }

  async readOutline() {
    const { outline, run, visit } = this;
    for (let more = outline.next < run.events || !run.events; more;) {
      const page = await get(`runs/${run.id}/outline`, { from: outline.next }, visit.signal);
      for (const event of page.events) outline.add(event);
      outline.next = page.next;
      more = page.more && page.next < run.events;
    }
  }

  async refresh() {
    const { name, signal, root } = this.visit;
    this.run = await get(`runs/${name}`, {}, signal);
    const isFirst = !this.transcript;
    this.transcript ??= new Transcript(this.visit, this.run);
    if (isFirst) {
      const aside = h("aside", {}, this.kill, h("div", "card", this.evidence, this.facts));
      const columns = h("div", "columns", this.main, aside);
      fill(root, this.top, this.alarm, this.questions.element, this.strip, columns);
    }
    await this.questions.update(this.run, signal);
    // A link to an event goes straight there.
    if (isFirst) await this.navigate();
    await this.transcript.update(this.run);
    this.verify();
    await this.readOutline();
    this.draw();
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
