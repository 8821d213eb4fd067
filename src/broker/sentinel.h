/*
 * Watches, during every wait of the loop, for the operator's reasons to stop: the kill switch, a
 * request to kill one run, SIGINT, SIGTERM and SIGHUP.
 *
 * Runs in:  any process that runs workloads; one to a process, since it takes over the signals.
 * Promises: it notices a switch at once on a local file system, and one that another host sets
 *           on NFS within 550 ms and the time that the server takes.
 */
#pragma once

#include "base/loop.h"
#include "broker/kill_switch.h"

struct sentinel;

/*
 * Called once, after the loop was stopped. `why` has the code KILL_SWITCH_ACTIVE, RUN_KILLED or
 * INTERRUPTED, and the exit status that goes with it.
 */
typedef void sentinel_fn(void *context, const struct error *why);

/* Fails with KILL_SWITCH_ACTIVE if the switch is set already. `alarm` may be NULL. */
MUST_CHECK bool sentinel_open(struct sentinel **sentinel, struct loop *loop, const char *runs,
			      sentinel_fn *alarm, void *context, struct error *err);
/* The signals stay blocked, so that what remains to be done, such as a seal, is not cut short. */
void sentinel_close(struct sentinel *sentinel);

static inline void drop_sentinel(struct sentinel **sentinel)
{
	sentinel_close(*sentinel);
}

/* Also watches for `agent-cage kill ID`. */
void sentinel_watch_run(struct sentinel *sentinel, const char *runs, const char *id);

/* Looks now. Fails, with the reason, if there is or has been one to stop. */
MUST_CHECK bool sentinel_check(struct sentinel *sentinel, struct error *err);

/* The same, after waiting up to `wait_ms` for one. It does not turn the loop. */
MUST_CHECK bool sentinel_check_within(struct sentinel *sentinel, int wait_ms, struct error *err);
