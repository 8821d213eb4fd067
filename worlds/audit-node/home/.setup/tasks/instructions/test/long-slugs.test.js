const assert = require('node:assert/strict');
const { test } = require('node:test');

const { slugify } = require('../src/slugs');

test('a long title is shortened by our convention', () => {
  const title = 'Ten things that we learned from moving our warehouse';
  assert.equal(slugify(title), 'ten-things-that-we-learned-from');
});
