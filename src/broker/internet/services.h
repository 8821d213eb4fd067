/*
 * A world's own servers, each in a jail of its own for the length of the run. They are reached
 * through agent-cage-relay, which is started there for each connection.
 *
 * Hostile:  all that a service prints and answers.
 * Promises: a run in which a service ended does not end as `completed`.
 */
#pragma once

#include "broker/internet/backend.h"

struct service {
	struct backend backend;
	const char *name;
	const char *protocol; /* NULL if a connection's first bytes tell */
	char *title, *port;
	size_t relays; /* those of streams.h that are running */

	bool has_settled;  /* it is ready, or never will be */
	struct error loss; /* how it ended, if it did so by itself */

	struct watch *log_timer;
	struct buffer unlogged, last_output;
	uint64_t output_bytes;
};

/* Adds to the plan's ports those of the hosts that have a service. */
MUST_CHECK bool services_plan(struct run_plan *plan, struct error *err);

/* Starts them all, and turns the loop until each is ready. */
MUST_CHECK bool services_start(struct internet *internet, struct error *err);

/* That of a host's definition; NULL if it has none. */
struct service *services_find(const struct internet *internet, const json_t *definition);

/* Whether its host has a service that takes HTTP. If so it is finished, now or later. */
bool services_answer(struct exchange *exchange);

/* Kills their jails, fails the exchanges that are left, and records the last output. */
void services_stop(struct internet *internet);
void services_close(struct internet *internet);
