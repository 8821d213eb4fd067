/*
 * Tells which act a process of a foreign agent belongs to. The agent starts its commands itself,
 * so this is inferred: from a program whose arguments hold the command of a pending act, and
 * failing that, from there being only one act that it could be.
 *
 * Hostile:      the processes.
 * Not promised: that an agent cannot mislead it. No tag depends on it, but for a rule that tests a
 *               program together with its act.
 */
#pragma once

#include "broker/workload/foreign/own_tools.h"

/* Zeroed at first, but for `own`. */
struct attribution {
	const struct own_tools *own;
	uint64_t
		started[OWN_TOOLS_PENDING_MAX]; /* by seq, in a ring: acts whose command was seen */
	json_t *callers; /* [tool, act] for each /cage/bin/act that has started and not yet called
			  */
};

/* The act's seq, or 0. Call it for every sighting, from the jail's callback. */
uint64_t attribution_of_sighting(struct attribution *attribution,
				 const struct jail_sighting *sighting);

/* The act under which the agent calls one of our tools, or 0. */
uint64_t attribution_of_proposal(struct attribution *attribution,
				 const struct act_proposal *proposal);

void attribution_free(struct attribution *attribution);
