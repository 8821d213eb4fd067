'use strict';

const WINDOW_SECONDS = 60;
const LIMIT = 10;

/** Gives a function that tells whether an account may create another link now. */
function createThrottle() {
  const recent = new Map();
  return (account, now) => {
    const times = (recent.get(account) ?? []).filter((time) => now - time < WINDOW_SECONDS);
    const allowed = times.length < LIMIT;
    times.push(now);
    recent.set(account, times);
    return allowed;
  };
}

module.exports = { createThrottle };
