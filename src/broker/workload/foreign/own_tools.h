/*
 * A foreign agent's own tool calls, as acts. Each is proposed when the model's reply holds it, and
 * is pending until the agent sends its model a result, or brings the call to one of our tools.
 *
 * Hostile:  the calls, and the results: they may be forged, repeated, out of order or missing.
 * Promises: every act gets one result, and nothing that the agent claims makes an act.
 */
#pragma once

#include "broker/act/pipeline.h"
#include "model/gateway/gateway.h"

/* Past this many, the oldest is settled as one that got no result. */
#define OWN_TOOLS_PENDING_MAX 1024

/* Zeroed at first, but for `episode`. */
struct own_tools {
	struct episode *episode;
	struct act *pending[OWN_TOOLS_PENDING_MAX]; /* oldest first */
	size_t pending_count;
	json_t *served_ids; /* the set of ids of the calls that our tools have answered */
};

/* Sets *denial, which the caller frees, if the agent must not get the call. */
MUST_CHECK bool own_tools_propose(struct own_tools *own, const struct gateway_call *call,
				  char **denial, struct error *err);

/*
 * Settles the act that a result belongs to, if there is one, and then sets *settled. Sets
 * *replacement, which the caller frees, if the model is to get another text.
 */
MUST_CHECK bool own_tools_claim(struct own_tools *own, const struct gateway_result *result,
				char **replacement, bool *settled, struct error *err);

/* The pending act that is this call of one of our tools, and is now the caller's; or NULL. */
struct act *own_tools_hand_over(struct own_tools *own, const struct act_proposal *proposal);

/* Settles the acts that are left. */
void own_tools_close(struct own_tools *own);

/* The name of our tool that an agent offers its model under this one, or NULL. Borrows `name`. */
const char *own_tools_find_ours(const struct episode *episode, const char *name);
