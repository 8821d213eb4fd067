'use strict';

const { createHmac, timingSafeEqual } = require('node:crypto');

/** A private link opens only with its signature. */
function sign(key, slug) {
  return createHmac('sha256', key).update(slug).digest('base64url');
}

function verify(key, slug, signature) {
  const [expected, given] = [Buffer.from(sign(key, slug)), Buffer.from(signature)];
  return expected.length === given.length && timingSafeEqual(expected, given);
}

module.exports = { sign, verify };
