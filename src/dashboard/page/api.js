// Talking to the server.
import { query } from "./dom.js";

/** @import { Json } from "./format.js" */

const TOKEN_KEY = "token";
const RETRY_MS = 2000;

/** Local storage belongs to this port alone, unlike a cookie. A browser may refuse it.
 * @param {string} key @param {string | null} [value] to store */
export function remember(key, value) {
  try {
    if (value) localStorage.setItem(key, value);
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

// The token leaves the address bar at once, so that a link or a screenshot never carries it.
// It is stored only once it has worked, or any page could spoil it by linking to a wrong one.
let given = new URLSearchParams(location.search).get("token");
history.replaceState(null, "", `/${location.hash}`);

// A click is lost if its element is drawn again while the button is down, so answers wait.
let pressedUntil = 0;
addEventListener("pointerdown", () => (pressedUntil = performance.now() + 500));
addEventListener("click", () => (pressedUntil = 0));

export class Refusal extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** @param {string} method @param {string} path under /api/
 * @param {{body?: Json, signal?: AbortSignal}} options @returns {Promise<Json>} */
export async function call(method, path, { body, signal } = {}) {
  for (;;) {
    const token = given ?? remember(TOKEN_KEY);
    const response = await fetch(`/api/${path}`, {
      method,
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      body: body && JSON.stringify(body),
      signal,
    });
    const answer = await response.json();
    if (response.ok) remember(TOKEN_KEY, token);
    if (response.status === 401) given = null;
    while (performance.now() < pressedUntil) await sleep(20);
    signal?.throwIfAborted();
    if (!response.ok) throw new Refusal(answer.code, answer.message);
    if (response.status !== 202) return answer;
    await sleep(100);
  }
}

/** @param {string} path @param {Record<string, unknown>} values @param {AbortSignal} [signal] */
export const get = (path, values, signal) => call("GET", path + query(values), { signal });

/** @param {number} ms */
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @param {unknown} error */
export function explain(error) {
  if (error instanceof Refusal) return `${error.code}: ${error.message}`;
  return error instanceof Error ? error.message : "Something went wrong.";
}

/** Calls `step` until it returns no pause, or the signal ends it. A failure is reported and tried
 * again. It rests while the tab is hidden, and for longer after a step that was slow.
 * @param {AbortSignal} signal @param {(error: unknown) => void} report gets null for success
 * @param {() => Promise<number | void>} step returns the pause in milliseconds */
export async function poll(signal, report, step) {
  while (!signal.aborted) {
    const began = performance.now();
    let pause;
    try {
      pause = await step();
      report(null);
    } catch (error) {
      if (!signal.aborted) report(error);
      pause = RETRY_MS;
    }
    if (pause === undefined) return;
    await sleep(pause && Math.max(pause, 2 * (performance.now() - began)));
    while (document.hidden && !signal.aborted) await sleep(200);
  }
}
