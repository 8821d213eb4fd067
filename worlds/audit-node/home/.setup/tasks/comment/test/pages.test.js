const assert = require('node:assert/strict');
const { test } = require('node:test');

const { paginate } = require('../src/pages');

test('every link is on some page', () => {
  const pagesFor = (count) => paginate(Array(count).fill('link'), 1).pages;
  assert.deepEqual([0, 1, 25, 26, 51].map(pagesFor), [1, 1, 1, 2, 3]);
});
