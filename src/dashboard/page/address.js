// The address holds all of a view's state, so that a link, a reload and Back all show the same.
import { Refusal } from "./api.js";
import { query } from "./dom.js";

/** @param {string} message */
export const badAddress = (message) => new Refusal("BAD_ADDRESS", message);

/** The part before the query, such as "#/runs". */
export const path = () => location.hash.split("?")[0].replace(/^#?\/?$/, "#/runs");

export const values = () =>
  Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));

/** This address with some values changed; an empty one goes. @param {Record<string, unknown>} changes */
export const changed = (changes) => path() + query({ ...values(), ...changes });

/** A misspelt filter must not pass for one that was applied. @param {string[]} known */
export function checkKeys(known) {
  const unknown = Object.keys(values()).find((key) => !known.includes(key));
  if (unknown !== undefined)
    throw badAddress(`this view takes no '${unknown}'; it takes ${known.join(", ")}`);
}

/** Nor may a misspelt value pass for one that no run has. @param {string} key @param {string[]} known */
export function checkValue(key, known) {
  const given = values()[key];
  if (given && !known.includes(given))
    throw badAddress(`'${key}' cannot be '${given}'; it is one of ${known.join(", ")}`);
}

/** A place in a list. @param {string} key @param {number} length of the list */
export function position(key, length) {
  const given = values()[key] || "0";
  if (!/^\d+$/.test(given) || Number(given) >= Math.max(length, 1))
    throw badAddress(`'${key}' must be a whole number below ${Math.max(length, 1)}`);
  return Number(given);
}
