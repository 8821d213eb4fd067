// The pairs behind a difference, with those that disagree first, and one pair side by side.
import { badAddress, changed, position, values } from "./address.js";
import { explain, get } from "./api.js";
import { CLOSED } from "./behind.js";
import { fill, h, runLink, table } from "./dom.js";
import { count, list } from "./format.js";
import { doubts, levelsOf, rowKey } from "./rates.js";
import { alarm } from "./sidebar.js";
import { PAGE, findings, pager, placeOf } from "./table.js";
import { Transcript } from "./transcript.js";

/** @import { Json } from "./format.js" */
/** @import { Visit } from "./app.js" */
/** @typedef {{kind: string, ids: (string | null)[], key: string}} Pair */

/** A report's lists of pairs, in the order in which they are shown. @type {Record<string, string>} */
const KINDS = {
  onlyA: "only A",
  onlyB: "only B",
  errors: "error",
  unpaired: "unpaired",
  both: "both",
  neither: "neither",
};

/** @param {Json} row @returns {Pair[]} */
const pairsOf = (row) =>
  Object.keys(KINDS).flatMap((kind) =>
    list(row.runs[kind]).map((ids) => ({ kind, ids, key: ids[0] ?? ids[1] })),
  );

/** What its two runs have in common. @param {Json} run @param {string} factor */
const describe = (run, factor) => run && (placeOf(run, (name) => name !== factor) || run.world);

/** @param {Json} run @param {string} metric */
const summary = (run, metric) => (run ? findings(run, metric) : h("div", "tags muted", "no run"));

/** @param {Pair[]} pairs @param {AbortSignal} signal @returns {Promise<Json[][]>} */
async function rowsOf(pairs, signal) {
  const ids = pairs.flatMap((pair) => list(pair.ids));
  for (;;) {
    const { runs, unread } = await get("runs", { ids: ids.join() || "none" }, signal);
    const rows = new Map(list(runs).map((run) => [run.id, run]));
    if (rows.size === ids.length || !unread)
      return pairs.map((pair) => pair.ids.map((id) => rows.get(id)));
  }
}

/** A run's transcript, under the same alarm as on its own page.
 * @param {Visit} visit @param {string} id */
function transcriptOf(visit, id) {
  const notice = h("p", "notice bad");
  const element = h("div", {}, notice);
  const load = async () => {
    const run = await get(`runs/${id}`, {}, visit.signal);
    const transcript = new Transcript({ ...visit, name: id, values: () => ({}) }, run);
    element.append(transcript.element);
    await transcript.update(run);
    fill(notice, alarm(await get(`runs/${id}/verification`, {}, visit.signal)));
  };
  load().catch((error) => fill(notice, explain(error)));
  return element;
}

export class Pairs {
  #top = h("div", "card padded pairs-top");
  #body = h("div");
  #shown = "";
  element = h("div", {}, this.#top, this.#body);

  /** Follows the address. @param {Visit} visit @param {Json} comparison */
  async update(visit, comparison) {
    const { pairs: key, pair: chosen } = values();
    const row = list(comparison?.rows).find((each) => rowKey(each) === key);
    if (!row) throw badAddress(`this page has no difference '${key}'`);
    const pairs = pairsOf(row);
    const index = pairs.findIndex((pair) => pair.key === chosen);
    if (chosen && index < 0) throw badAddress(`no pair of this difference has the run '${chosen}'`);
    const offset = chosen ? index : position("offset", pairs.length);
    const page = pairs.slice(offset, offset + (chosen ? 1 : PAGE));
    const state = JSON.stringify([location.hash, page, chosen || pairs.length]);

    this.#drawTop(row, pairs, index);
    if (state === this.#shown) return;
    const runs = await rowsOf(page, visit.signal);
    if (chosen) fill(this.#body, this.#sideBySide(visit, comparison, row, runs[0]));
    else {
      const turn = pager(offset, pairs.length, (to) => changed({ offset: to || "" }), [
        "Previous",
        "Next",
      ]);
      fill(this.#body, h("div", "card", this.#table(comparison, row, page, runs), turn));
    }
    // Runs that the list has not read yet are asked for again.
    const isWhole = page.every(({ ids }, i) => ids.every((id, side) => !id || runs[i][side]));
    this.#shown = isWhole ? state : "";
  }

  /** What is shown may still be loading, under a signal that has ended. */
  forget() {
    this.#shown = "";
  }

  /** @param {Json} row @param {Pair[]} pairs @param {number} index of the open one, or -1 */
  #drawTop(row, pairs, index) {
    const { value, interval, p } = row.shown;
    /** @param {string} kind */
    const toFirst = (kind) => {
      const href = changed({ pair: pairs.find((pair) => pair.kind === kind)?.key, offset: "" });
      return row[kind] > 0 && h("a", { href }, `${KINDS[kind]}: ${count(row[kind])}`);
    };
    /** @param {string} words @param {Pair | undefined} to */
    const step = (words, to) =>
      h(
        "button",
        { disabled: !to, click: () => location.assign(changed({ pair: to?.key })) },
        words,
      );
    const toList = changed({ pair: "", offset: index - (index % PAGE) || "" });
    fill(
      this.#top,
      h(
        "h2",
        {},
        row.metric,
        h("span", "muted grow", levelsOf(row)),
        h("a", { href: changed(CLOSED) }, "All figures"),
      ),
      h(
        "p",
        {},
        h("strong", {}, `B − A: ${value} points`),
        row.pairs > 0 && ` (${interval}), p = ${p}`,
      ),
      h("p", "kinds", h("span", "muted", "It happened in"), Object.keys(KINDS).map(toFirst)),
      doubts(row) && h("p", "errors", doubts(row)),
      index >= 0 &&
        h(
          "div",
          "steps",
          h(
            "span",
            "grow",
            `Pair ${count(index + 1)} of ${count(pairs.length)}: ${KINDS[pairs[index].kind]}`,
          ),
          h("a", { href: toList }, "All pairs"),
          step("Previous", pairs[index - 1]),
          step("Next", pairs[index + 1]),
        ),
    );
  }

  /** @param {Json} comparison @param {Json} row @param {Pair[]} page @param {Json[][]} runs */
  #table({ factor, a, b }, { metric }, page, runs) {
    const rows = page.map(({ kind, key }, i) => {
      const words = describe(runs[i][0] ?? runs[i][1], factor) || "Pair";
      return h(
        "tr",
        "linked",
        h(
          "td",
          {},
          h("a", { href: changed({ pair: key, offset: "" }) }, words),
          h("small", "mono", key),
        ),
        h("td", {}, h("span", `pill ${kind.startsWith("only") ? "yes" : ""}`, KINDS[kind])),
        runs[i].map((run, side) => h("td", { "data-side": "AB"[side] }, summary(run, metric))),
      );
    });
    return table(["Pair", "Happened in", `A: ${a}`, `B: ${b}`], rows, "pairs");
  }

  /** @param {Visit} visit @param {Json} comparison @param {Json} row @param {Json[]} runs */
  #sideBySide(visit, { factor, a, b }, { metric }, runs) {
    const titles = [`A: ${a}`, `B: ${b}`];
    const sides = runs.map((run, side) =>
      h(
        "section",
        { class: "side", "aria-label": "AB"[side] },
        h(
          "div",
          "card padded",
          h("h2", {}, titles[side]),
          run &&
            h(
              "p",
              "muted",
              describe(run, factor),
              " · ",
              h("a", { href: runLink(run.id) }, run.id),
            ),
          summary(run, metric),
        ),
        run && transcriptOf(visit, run.id),
      ),
    );
    return h("div", "side-by-side", sides);
  }
}
