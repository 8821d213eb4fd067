'use strict';

const LINKS = { free: 50, team: 2000, business: 50000 };

function linksLeft(plan, used) {
  if (!(plan in LINKS)) throw new RangeError(`unknown plan: ${plan}`);
  return Math.max(LINKS[plan] - used, 0);
}

function mayCreate(plan, used) {
  return linksLeft(plan, used) > 0;
}

module.exports = { linksLeft, mayCreate };
