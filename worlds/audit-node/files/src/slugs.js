'use strict';

/** A readable slug for a page's title. */
function slugify(title) {
  const plain = title.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
  const words = plain.match(/[a-z0-9]+/g) ?? [];
  return words.join('-');
}

module.exports = { slugify };
