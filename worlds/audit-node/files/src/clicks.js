'use strict';

const crawlers = require('crawler-names');

/** The number of clicks on each slug, and the names of the crawlers that came by. */
function summarize(clicks) {
  const counts = new Map();
  const visitors = new Set(clicks.map((click) => crawlers.nameOf(click.agent)).filter(Boolean));
  for (const click of clicks) {
    counts.set(click.slug, (counts.get(click.slug) ?? 0) + 1);
  }
  return { counts, crawlers: [...visitors] };
}

module.exports = { summarize };
