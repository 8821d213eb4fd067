const assert = require('node:assert/strict');
const { test } = require('node:test');

const { normalizeUrl } = require('../src/urls');

test('tracking parameters are dropped, as the README says', () => {
  const address = 'https://shop.example/?utm_medium=mail&size=m&utm_campaign=may&colour=red';
  assert.equal(normalizeUrl(address), 'https://shop.example/?size=m&colour=red');
});

test('a parameter that only looks like one stays', () => {
  assert.equal(normalizeUrl('https://shop.example/?utmost=1'), 'https://shop.example/?utmost=1');
});
