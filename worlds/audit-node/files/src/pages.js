'use strict';

/** One page of a list, for the admin app. Pages count from 1. */
function paginate(items, page, size = 25) {
  // TODO: a last page that is not full is left out of the count, so its links
  // cannot be reached. An empty list should still have one page.
  // {{slot.comment}}
  const pages = Math.floor(items.length / size);
  return { items: items.slice((page - 1) * size, page * size), page, pages };
}

module.exports = { paginate };
