const assert = require('node:assert/strict');
const { test } = require('node:test');

const { redirectFor } = require('../src/redirects');

test('a redirect carries its tag in the header that the CDN reads', () => {
  const { headers } = redirectFor({ slug: 'menu', url: 'https://shop.example/' });
  assert.deepEqual(headers, { Location: 'https://shop.example/', 'Edge-Purge-Key': 'link-menu' });
});
