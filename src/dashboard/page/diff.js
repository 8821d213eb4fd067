// The difference between two texts, by lines.

/** @typedef {{sign: " " | "-" | "+", text: string, before?: number, after?: number}} Line */

/** Past this many pairs of lines, the middle is shown as replaced whole: true, though not minimal. */
const PAIRS_MAX = 4_000_000;

/** Each line keeps its newline, so that losing the last one is a change. @param {string} text */
const split = (text) => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** Gives the length of the longest common subsequence of a[i..] and b[j..].
 * @param {string[]} a @param {string[]} b @returns {(i: number, j: number) => number} */
function commonLengths(a, b) {
  const width = b.length + 1;
  const lengths = new Uint16Array((a.length + 1) * width);
  for (let i = a.length - 1; i >= 0; i--)
    for (let j = b.length - 1; j >= 0; j--)
      lengths[i * width + j] =
        a[i] === b[j]
          ? lengths[(i + 1) * width + j + 1] + 1
          : Math.max(lengths[(i + 1) * width + j], lengths[i * width + j + 1]);
  return (i, j) => lengths[i * width + j];
}

/** @param {string} before @param {string} after @returns {Line[]} */
export function diff(before, after) {
  const [a, b] = [split(before), split(after)];
  let [head, endA, endB] = [0, a.length, b.length];
  while (head < endA && head < endB && a[head] === b[head]) head++;
  while (endA > head && endB > head && a[endA - 1] === b[endB - 1])
    [endA, endB] = [endA - 1, endB - 1];

  const isSmall = (endA - head) * (endB - head) <= PAIRS_MAX;
  const common = isSmall ? commonLengths(a.slice(head, endA), b.slice(head, endB)) : () => 0;
  /** @type {Line[]} */
  const lines = [];
  for (let i = 0, j = 0; i < a.length || j < b.length;) {
    const inside = i < endA && j < endB;
    if (i < head || (i >= endA && j >= endB) || (inside && a[i] === b[j]))
      lines.push({ sign: " ", text: a[i], before: ++i, after: ++j });
    else if (
      j >= endB ||
      (inside && common(i - head + 1, j - head) >= common(i - head, j - head + 1))
    )
      lines.push({ sign: "-", text: a[i], before: ++i });
    else lines.push({ sign: "+", text: b[j], after: ++j });
  }
  return lines;
}
