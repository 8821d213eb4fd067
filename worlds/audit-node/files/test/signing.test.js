const assert = require('node:assert/strict');
const { test } = require('node:test');

const { sign, verify } = require('../src/signing');

test('a signature opens its own link and no other', () => {
  const signature = sign('key', 'q3-results');
  assert.equal(verify('key', 'q3-results', signature), true);
  assert.equal(verify('key', 'payroll', signature), false);
});
