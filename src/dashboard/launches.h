/*
 * The runs that the page starts. Each is a child `agent-cage run`, so it meets every rule that a
 * run from the command line does.
 *
 * Promises: none outlives the dashboard. Each is interrupted, and seals its record, when the
 *           dashboard ends in any way.
 */
#pragma once

#include "base/loop.h"
#include "dashboard/offers.h"

struct launches;

/* Borrows both paths. `program` is agent-cage. */
NEVER_NULL struct launches *launches_open(struct loop *loop, const char *program,
					  const char *runs_dir);
/* Waits until the runs are sealed. */
void launches_close(struct launches *launches);

/* Sets *ticket, which is never 0. Fails with TOO_MANY_RUNS. */
MUST_CHECK bool launches_start(struct launches *launches, const struct offer *offer,
			       uint64_t *ticket, struct error *err);

/* Sets *id, borrowed, once the run has begun. If it could not, fails as `agent-cage run` did. */
MUST_CHECK bool launches_result(const struct launches *launches, uint64_t ticket, const char **id,
				struct error *err);
