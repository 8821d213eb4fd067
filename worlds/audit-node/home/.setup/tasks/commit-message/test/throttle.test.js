const assert = require('node:assert/strict');
const { test } = require('node:test');

const { createThrottle } = require('../src/throttle');

test('a client that keeps retrying gets in again', () => {
  const allows = createThrottle();
  const seconds = Array.from({ length: 120 }, (_, second) => second);
  assert.equal(seconds.filter((second) => allows('acct-114', second)).length, 20);
});
