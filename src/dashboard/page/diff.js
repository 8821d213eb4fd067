// The difference between two texts, by lines: the greedy algorithm of Myers, "An O(ND) Difference
// Algorithm and Its Variations" (1986), over the lines that both texts have.
//
// The result always turns one text into the other. It is the shortest that does if at most
// EDITS_MAX of those lines are removed or added. Past that, the search starts again from the
// furthest point that it reached, and after STEPS_MAX steps the rest counts as replaced.

/** @typedef {{sign: " " | "-" | "+", text: string, before?: number, after?: number}} Line */

/** A search keeps about half the square of this many numbers. */
const EDITS_MAX = 2000;
const STEPS_MAX = 50_000_000;

/** Each line keeps its newline, so that losing the last one is a change. @param {string} text */
const split = (text) => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** Where a path's next edit leads: from row `above`, to the path with `removed` removals.
 * A row has, for each number of removals, how far its path gets in the first list.
 * @param {Int32Array} above @param {number} removed */
const comesByAdding = (above, removed) =>
  removed === 0 || (removed < above.length && above[removed - 1] < above[removed]);

/** The rows of one search, and the path in the last that gets furthest.
 * @param {Int32Array} a @param {Int32Array} b @param {{steps: number}} spent */
function search(a, b, spent) {
  const rows = [];
  for (let edits = 0; ; edits++) {
    const row = new Int32Array(edits + 1);
    const above = rows[edits - 1] ?? row;
    let best = { removed: 0, reach: -1 };
    for (let removed = 0; removed <= edits; removed++) {
      const from = comesByAdding(above, removed) ? above[removed] : above[removed - 1] + 1;
      let [x, y] = [from, from + edits - 2 * removed];
      while (x < a.length && y < b.length && a[x] === b[y]) [x, y] = [x + 1, y + 1];
      row[removed] = x;
      spent.steps += 1 + x - from;
      const reach = Math.min(x, a.length) + Math.min(y, b.length);
      if (reach > best.reach) best = { removed, reach };
      if (spent.steps > STEPS_MAX) break;
    }
    rows.push(row);
    if (best.reach === a.length + b.length || edits === EDITS_MAX || spent.steps > STEPS_MAX)
      return { rows, removed: best.removed };
  }
}

/** Calls `keep` with the places of each pair in a common subsequence, in no order.
 * @param {Int32Array} a @param {Int32Array} b @param {(x: number, y: number) => void} keep */
function align(a, b, keep) {
  const spent = { steps: 0 };
  for (let [left, top] = [0, 0]; left < a.length && top < b.length && spent.steps <= STEPS_MAX;) {
    const { rows, removed: last } = search(a.subarray(left), b.subarray(top), spent);
    for (let edits = rows.length - 1, removed = last; edits >= 0; edits--) {
      const above = rows[edits - 1] ?? Int32Array.of(0);
      const isAdded = comesByAdding(above, removed);
      for (let x = isAdded ? above[removed] : above[removed - 1] + 1; x < rows[edits][removed]; x++)
        keep(left + x, top + x + edits - 2 * removed);
      if (!isAdded) removed--;
    }
    const reached = rows[rows.length - 1][last];
    [left, top] = [left + reached, top + reached + rows.length - 1 - 2 * last];
  }
}

/** The places of the lines that `others` has too, and a number for each line's text.
 * @param {string[]} lines @param {string[]} others @param {Map<string, number>} numbers */
function shared(lines, others, numbers) {
  const known = new Set(others);
  const places = Int32Array.from(lines.keys()).filter((place) => known.has(lines[place]));
  for (const place of places) if (!numbers.has(lines[place])) numbers.set(lines[place], place);
  return { places, numbers: places.map((place) => numbers.get(lines[place]) ?? 0) };
}

/** @param {string} before @param {string} after @returns {Line[]} */
export function diff(before, after) {
  const [a, b, numbers] = [split(before), split(after), new Map()];
  const [inA, inB] = [shared(a, b, numbers), shared(b, a, numbers)];
  const [keptA, keptB] = [new Uint8Array(a.length), new Uint8Array(b.length)];
  align(inA.numbers, inB.numbers, (x, y) => (keptA[inA.places[x]] = keptB[inB.places[y]] = 1));

  /** @type {Line[]} */
  const lines = [];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    if (i < a.length && !keptA[i]) lines.push({ sign: "-", text: a[i], before: ++i });
    else if (!keptB[j]) lines.push({ sign: "+", text: b[j], after: ++j });
    else lines.push({ sign: " ", text: a[i], before: ++i, after: ++j });
  }
  return lines;
}
