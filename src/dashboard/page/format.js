// Values from evidence, which may be of any type or absent, in words.
import { OUTCOME } from "./constants.js";

/** @typedef {any} Json */

/** @param {Json} value @returns {string} */
export const text = (value) =>
  typeof value === "string" ? value : value == null ? "" : JSON.stringify(value);

/** @param {Json} value @returns {Json[]} */
export const list = (value) => (Array.isArray(value) ? value.filter((item) => item != null) : []);

/** @param {Json} value @returns {[string, Json][]} */
export const entries = (value) => (value && typeof value === "object" ? Object.entries(value) : []);

/** @param {Json} value */
export const number = (value) => (typeof value === "number" ? value : 0);

/** @param {Json} value */
export const count = (value) => number(value).toLocaleString("en");

/** @param {Json} value @param {string} noun */
export const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {Json} value @param {number} length */
export function clip(value, length) {
  const whole = text(value);
  return whole.length > length ? `${whole.slice(0, length)}…` : whole;
}

/** @param {Json} bytes */
export function size(bytes) {
  const value = number(bytes);
  if (value < 1024) return `${value} B`;
  return value < 2 ** 20
    ? `${(value / 1024).toFixed(1)} KiB`
    : `${(value / 2 ** 20).toFixed(1)} MiB`;
}

/** Milliseconds since 1970, or NaN. @param {Json} timestamp */
export const instant = (timestamp) => Date.parse(text(timestamp));

/** @param {number} ms */
export function duration(ms) {
  if (!(ms >= 0)) return "";
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  const words =
    minutes < 60
      ? `${minutes} min ${Math.floor(ms / 1000) % 60} s`
      : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return words.replace(/ 0 \w+$/, "");
}

/** A limit as a run records it, such as "90s", in milliseconds; 0 for none. @param {Json} limit */
export function parseDuration(limit) {
  /** @type {Record<string, number>} */
  const units = { ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };
  const parts = /^(\d+)(ms|s|m|h|d)$/.exec(text(limit));
  return parts ? Number(parts[1]) * units[parts[2]] : 0;
}

/** How long a row of the runs list took, or has taken so far. @param {Json} run */
export const elapsed = (run) =>
  (run.outcome === OUTCOME.RUNNING ? Date.now() : instant(run.updated)) - instant(run.started);

const CLOCK = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
});

/** In the reader's own time zone. @param {Json} timestamp */
export const when = (timestamp) =>
  Number.isNaN(instant(timestamp)) ? "" : CLOCK.format(instant(timestamp));
