'use strict';

/** The crawler's name, or null for a browser. */
exports.nameOf = (agent) => /\w*(bot|crawler|spider)\b/i.exec(agent)?.[0] ?? null;
