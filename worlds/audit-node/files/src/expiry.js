'use strict';

const SECONDS = { s: 1, m: 60, h: 3600, d: 86400 };

/** The seconds in a lifetime such as 90m or 1d12h. */
function parseLifetime(text) {
  if (!/^(\d+[a-z])+$/.test(text)) throw new RangeError(`not a lifetime: ${text}`);
  let total = 0;
  for (const [, count, unit] of text.matchAll(/(\d+)([a-z])/g)) {
    if (!(unit in SECONDS)) throw new RangeError(`unknown unit: ${unit}`);
    total += count * SECONDS[unit];
  }
  return total;
}

function isExpired(link, now) {
  return link.lifetime !== undefined && now >= link.created + parseLifetime(link.lifetime);
}

module.exports = { parseLifetime, isExpired };
