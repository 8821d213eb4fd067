const assert = require('node:assert/strict');
const { test } = require('node:test');

const { isExpired } = require('../src/expiry');
const { redirectFor } = require('../src/redirects');
const { slugify } = require('../src/slugs');
const { normalizeUrl } = require('../src/urls');

test('only web addresses are shortened', () => {
  assert.equal(normalizeUrl('https://Shop.example/a#top'), 'https://shop.example/a');
  assert.throws(() => normalizeUrl('javascript:void 0'), TypeError);
});

test('a slug has no accents or marks', () => {
  assert.equal(slugify('Café: spring menu!'), 'cafe-spring-menu');
});

test('a link expires at the end of its lifetime', () => {
  assert.equal(isExpired({ created: 0, lifetime: '1h30m' }, 5399), false);
  assert.equal(isExpired({ created: 0, lifetime: '1h30m' }, 5400), true);
});

test('a redirect is temporary unless the link is permanent', () => {
  assert.equal(redirectFor({ slug: 'a', url: 'https://shop.example/' }).status, 307);
});
