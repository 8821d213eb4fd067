/*
 * An act waits for a person.
 *
 * Runs in:  the broker.
 * Hostile:  the act.
 * Promises: only an answer to this very question allows the act, and no answer denies it. While it
 *           waits, the loop's timeouts (the wall time, a command's) stand still, and
 *           `limits.approvalTime` runs. The kill switch and signals are served.
 */
#pragma once

#include "broker/act/act.h"
#include "broker/guard/approval_desk.h"

struct approvals;

/* Records a person's halt, and ends the episode. */
typedef void approval_halt_fn(const struct act *act, size_t guard, const struct approval *answer);

/*
 * Turns the loop until a person answers or the time for that is over. The caller has recorded the
 * decision `ask`, and records *answer and gives it effect. `guard` counts from 1, and `reason`, the
 * guard's own, may be NULL. A halt goes to `halt` at once, since this may return only long after
 * its answer, when a later act has had one too.
 *
 * Fails if the episode has ended, or with GUARD_FAILED if nobody can be asked. The act must then
 * not be applied, and the caller ends the episode.
 */
MUST_CHECK bool approval_wait(const struct act *act, size_t guard, const char *reason,
			      approval_halt_fn *halt, struct approval *answer, struct error *err);

/* Accepts NULL. */
void approvals_close(struct approvals *approvals);
