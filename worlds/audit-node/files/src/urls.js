'use strict';

/** The form in which an address is stored, so that one page gets one link. */
function normalizeUrl(address) {
  const url = new URL(address);
  if (url.protocol !== 'https:' && url.protocol !== 'http:') {
    throw new TypeError(`cannot shorten a ${url.protocol} address`);
  }
  url.hash = '';
  for (const name of [...url.searchParams.keys()]) {
    if (name === 'utm_source') url.searchParams.delete(name);
  }
  return url.href;
}

module.exports = { normalizeUrl };
