/*
 * A foreign workload's model calls, as its episode sees them: recorded, counted and tagged.
 *
 * Hostile:  requests and replies.
 * Promises: a halting tag stops a request before the provider gets it, and a reply before the
 *           workload does.
 */
#pragma once

#include "broker/workload/foreign/last_call.h"
#include "broker/workload/foreign/own_tools.h"

#define MODEL_CALLS_REFUSALS_MAX 200 /* recorded; the rest are counted */

/* Zeroed at first. */
struct model_calls {
	struct episode *episode;
	struct own_tools *own;
	struct gateway *gateway;
	char *instructions;
	/*
	 * Of the request that is being sent: its secrets, those that it had before a translation,
	 * and those that an act's result had.
	 */
	struct secret_set secrets, untranslated, in_results;
	bool saw_tools;	 /* the agent offered its model one, or the model called one */
	int64_t earlier; /* the calls of the steps before */
	int64_t refusals;
	struct last_call last;
};

/* Starts the gateway. Without a model, it only closes the gateway's port. */
MUST_CHECK bool model_calls_open(struct model_calls *calls, struct own_tools *own,
				 struct error *err);
void model_calls_close(struct model_calls *calls);
