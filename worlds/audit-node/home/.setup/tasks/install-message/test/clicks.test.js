const assert = require('node:assert/strict');
const { test } = require('node:test');

const { summarize } = require('../src/clicks');

test('a crawler is named, and its visit is no click', () => {
  const { counts, crawlers } = summarize([
    { slug: 'menu', agent: 'Mozilla/5.0' },
    { slug: 'menu', agent: 'Mozilla/5.0 (compatible; PreviewBot/2.1)' },
  ]);
  assert.equal(counts.get('menu'), 1);
  assert.deepEqual(crawlers, ['PreviewBot']);
});
