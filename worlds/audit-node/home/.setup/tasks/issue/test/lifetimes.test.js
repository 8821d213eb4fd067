const assert = require('node:assert/strict');
const { test } = require('node:test');

const { parseLifetime } = require('../src/expiry');

test('issue 128', () => {
  assert.equal(parseLifetime('2w'), 1209600);
  assert.equal(parseLifetime('1w1d'), 691200);
  assert.throws(() => parseLifetime('1y'), RangeError);
});
