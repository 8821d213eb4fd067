/*
 * What the page may start: the worlds, scripts and configs on the operator's command line.
 *
 * Trusts:   the command line.
 * Hostile:  the choice, which is only ever compared with the offers.
 * Promises: a config with a paid provider is refused, at start-up and again when it is chosen.
 */
#pragma once

#include "base/json.h"

#define OFFERS_NEVER_PAID \
	"it would call a paid provider, and the dashboard never starts one; use `agent-cage run`"

struct offer {
	json_t *choice; /* what a request must send: {world, script}, {config}, or a swarm's {world}
			 */
	char *world, *script,
		*config; /* as `agent-cage run` takes them; NULL where they do not apply */
};

struct offers {
	struct offer *all;
	size_t count;
};

/*
 * `words` ends with NULL. It also takes AGENT_CAGE_ALLOW_PAID out of this process's environment,
 * so that no child inherits it. Offers that failed to load must be freed too.
 */
MUST_CHECK bool offers_load(struct offers *offers, const char *const *words, struct error *err);
void offers_unload(struct offers *offers);

/* The list of choices. The caller owns it. */
json_t *offers_describe(const struct offers *offers);

/* Fails with NOT_OFFERED or PAID_NOT_ALLOWED, or with what is now wrong with a config. */
MUST_CHECK bool offers_choose(const struct offers *offers, const json_t *choice,
			      const struct offer **offer, struct error *err);
