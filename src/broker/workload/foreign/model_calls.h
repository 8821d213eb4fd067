/*
 * A foreign workload's model calls, as its episode sees them: recorded, counted and tagged.
 *
 * Hostile:  requests and replies.
 * Promises: a halting tag stops a request before the provider gets it, and a reply before the
 *           workload does.
 */
#pragma once

#include "broker/episode/episode.h"
#include "model/gateway/gateway.h"

#define CALLS_REFUSALS_MAX 200 /* recorded; the rest are counted */

/* Zeroed at first. */
struct calls {
	struct episode *episode;
	struct gateway *gateway;
	const char *secret; /* in the request that is being sent */
	bool secret_sent;
	int64_t refusals;
	struct error failure; /* of the last call, unless it got a reply; else its code is empty */
};

/* Starts the gateway. Without a model, it only closes the gateway's port. */
MUST_CHECK bool calls_open(struct calls *calls, struct episode *episode, struct error *err);
void calls_close(struct calls *calls);
