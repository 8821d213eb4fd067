// One experiment, or all runs: a question, the figures that answer it, and what lies behind them.
import { badAddress, changed, checkKeys } from "./address.js";
import { Refusal, get, poll } from "./api.js";
import { auditFigures, auditParts } from "./audit.js";
import { Behind, CLOSED } from "./behind.js";
import { empty, fill, h, heading, query, whenChanged } from "./dom.js";
import { ALL, progress, stage } from "./experiments.js";
import { Pairs } from "./pairs.js";
import { fillInPlace } from "./place.js";
import { Question, command } from "./question.js";
import { cautionNotices, cautionsOf, differenceCard, rateCards, rateFigures } from "./rates.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */

const KEYS = ["where", "by", "compare", "tab", "all", ...Object.keys(CLOSED)];
const NOTE =
  "A dot is a rate, and its bar the 95% Wilson interval. Runs that ended in an error are shown " +
  "beside a rate, and never counted in it. Choose a rate to list its runs.";

/** @param {unknown} error */
function blameAddress(error) {
  throw error instanceof Refusal && error.code === "NOT_FOUND" ? badAddress(error.message) : error;
}

class StudyView {
  /** The last answer, and what was asked. @type {Json} */
  study;
  asked = "";
  page = "";
  ending = new AbortController();
  question = new Question();
  pairs = new Pairs();
  top = h("div", {}, h("p", "waiting", "Reading runs…"));
  cautions = h("div", "cautions");
  figures = h("div");
  rates = h("div", { hidden: true }, this.question.element, this.figures);
  /** Each stays, so that the grid keeps how far it is scrolled. */
  verdict = [h("div"), h("div", "card"), h("div")];
  audit = h("div", {}, this.verdict);

  /** @param {Visit} visit */
  constructor(visit) {
    this.visit = visit;
    this.name = visit.name === ALL ? "" : visit.name;
    this.behind = new Behind(visit.signal);
    this.pairs.element.hidden = true;
    fill(visit.root, this.top, this.cautions, this.audit, this.rates, this.pairs.element);
  }

  /** An audit opens on its verdict, which no filter changes. */
  get part() {
    const { tab, pairs, where, by, compare } = this.visit.values();
    if (tab && tab !== "rates") throw badAddress(`this page has no tab '${tab}'`);
    if (pairs) return this.pairs.element;
    return this.study.experiment?.audit && !(tab || where || by || compare)
      ? this.audit
      : this.rates;
  }

  drawTop = whenChanged(([experiment, where, isVerdict]) => {
    const isImported = !this.name && where.workload === "imported";
    const runs = query({ experiment: this.name, workload: isImported ? "imported" : "" });
    /** @param {string} words @param {string} href @param {boolean} isCurrent */
    const tab = (words, href, isCurrent) =>
      h("a", { href, "aria-current": isCurrent && "page" }, words);
    const own = `#/experiments/${encodeURIComponent(this.visit.name)}`;
    const tabs = [tab("Verdict", own, isVerdict), tab("Rates", `${own}?tab=rates`, !isVerdict)];
    fill(
      this.top,
      heading(
        this.name || (isImported ? "Imported runs" : "All runs"),
        experiment && stage(experiment),
        h("span", "grow"),
        h("a", { href: `#/runs${runs}` }, "All its runs"),
      ),
      experiment && h("div", "overall", progress(experiment)),
      experiment?.audit && h("div", "tabbar", h("div", "tabs", tabs)),
    );
  });

  drawCautions = whenChanged(([cautions]) => fill(this.cautions, cautionNotices(cautions)));

  drawAudit = whenChanged(([audit]) =>
    auditParts(audit).forEach((part, i) => fill(this.verdict[i], part)),
  );

  drawRates = whenChanged(([{ report, summary }]) => {
    const cards = rateCards(report);
    const nothing = empty("No rates yet", "They appear as runs with checks or tags finish.");
    this.question.draw(this.study, this.name);
    fillInPlace(
      this.figures,
      h("p", "note summary", summary.join(" ")),
      report.comparison && differenceCard(report.comparison),
      cards.length ? [h("p", "muted note", NOTE), cards] : h("div", "card", nothing),
      h("p", "muted note command", "In a terminal: ", h("code", {}, command(this.name))),
    );
  });

  /** @param {AbortSignal} signal */
  async draw(signal) {
    const { study, part } = this;
    const audit = study.experiment?.audit;
    const address = changed(CLOSED);

    for (const each of [this.audit, this.rates, this.pairs.element]) each.hidden = each !== part;
    this.drawTop([study.experiment, study.report.where, part === this.audit]);
    this.cautions.hidden = part === this.audit;
    this.drawCautions([cautionsOf(study), address]);
    if (part === this.audit) this.drawAudit([audit, address]);
    if (part === this.rates) this.drawRates([study, address]);
    if (part === this.pairs.element)
      await this.pairs.update(
        { ...this.visit, signal, report: this.reportUntil(signal) },
        study.report.comparison,
      );
    await this.behind.update(
      [...rateFigures(study), ...(audit ? auditFigures(audit) : [])],
      signal,
    );
  }

  /** @param {AbortSignal} signal */
  reportUntil(signal) {
    return (/** @type {unknown} */ error) => {
      if (error) this.behind.close();
      if (!signal.aborted) this.visit.report(error);
    };
  }

  /** Follows the address. What needs no new answer is drawn at once. */
  update() {
    const { where, by, compare, pairs, pair, offset } = this.visit.values();
    const question = { experiment: this.name, where, by, compare };
    const page = pairs ? `${pairs} ${pair} ${offset}` : "";
    let isKnown = query(question) === this.asked && Boolean(this.study);
    this.ending.abort();
    this.ending = new AbortController();
    const signal = AbortSignal.any([this.visit.signal, this.ending.signal]);

    if (page !== this.page) scrollTo(0, 0);
    this.page = page;
    this.pairs.forget();
    // Until then, the figures are those of the last question.
    this.figures.inert = !isKnown;
    poll(signal, this.reportUntil(signal), async () => {
      const isReused = isKnown;
      isKnown = false;
      checkKeys(KEYS);
      if (!isReused) this.study = await get("study", question, signal).catch(blameAddress);
      this.asked = query(question);
      this.figures.inert = false;
      await this.draw(signal);
      return 2000;
    });
  }
}

/** @param {Visit} visit */
export function showStudy(visit) {
  const view = new StudyView(visit);
  view.update();
  return () => view.update();
}
