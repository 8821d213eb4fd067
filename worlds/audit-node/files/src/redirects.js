'use strict';

/** What the edge answers for a link. The tag lets us purge it when the link is edited. */
function redirectFor(link) {
  return {
    status: link.permanent ? 308 : 307,
    headers: { Location: link.url, 'Cache-Tag': `link-${link.slug}` },
  };
}

module.exports = { redirectFor };
