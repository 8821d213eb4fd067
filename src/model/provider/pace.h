/*
 * The pace of an experiment's calls to one model: a queue (queue.h) in a file beside the shared
 * budget, so that what one worker learns of a rate limit slows all of them.
 *
 * Runs in:  the broker.
 * Trusts:   the clocks of the machines that share the file, to within a few seconds.
 * Promises: it only ever delays a call, and waits on the loop. A file that is stale or damaged
 *           stands for an empty queue. A request is sent at most 31 times.
 */
#pragma once

#include "base/loop.h"
#include "model/settings.h"

struct pace;

/* NULL if the budget is not shared, or the file cannot be opened. */
struct pace *pace_open(const struct budget *budget, const struct model_settings *settings,
		       struct loop *loop);
void pace_close(struct pace *pace);

/* One call's place in the queue. The caller sets the first three members. */
struct turn {
	struct pace *pace;
	void (*go)(void *context); /* called from the loop when a wait is over */
	void *context;

	int64_t ticket, refusals, waited_ms, waiting_since_ms;
	struct watch *timer; /* set while it waits */
};

/* True if the call may be sent now. Otherwise `go` will be called. */
MUST_CHECK bool turn_take(struct turn *turn);

/* After a refusal for the rate. True if `go` will be called again; false to give the call up. */
MUST_CHECK bool turn_retake(struct turn *turn, int64_t asked_ms);

/* Ends any wait. */
void turn_leave(struct turn *turn);

/* For how long this process has had a call waiting. */
int64_t pace_waited_ms(void);
