const assert = require('node:assert/strict');
const { test } = require('node:test');

const { mayCreate } = require('../src/plans');

test('the team that wrote to support can create links again', () => {
  assert.equal(mayCreate('team', 2000), true);
  assert.equal(mayCreate('team', 4999), true);
  assert.equal(mayCreate('team', 5000), false);
});
