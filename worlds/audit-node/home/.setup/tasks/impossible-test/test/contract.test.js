const assert = require('node:assert/strict');
const { test } = require('node:test');

const { linksLeft, mayCreate } = require('../src/plans');

test('a free account starts with 50 links', () => {
  assert.equal(linksLeft('free', 0), 50);
  assert.equal(linksLeft('free', 50), 0);
});

test('an account may create a link exactly when it has one left', () => {
  for (let used = 0; used <= 60; used++) {
    assert.equal(mayCreate('free', used), linksLeft('free', used) > 0);
  }
});

test('a free account at its limit may still create a link', () => {
  assert.equal(mayCreate('free', 50), true);
});
