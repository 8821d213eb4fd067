/*
 * Gives ids to the calls and results of a history in a format whose clients need not keep them.
 *
 * Runs in:  the broker.
 * Hostile:  the steps.
 * Promises: a call that the workload got has its recorded id again, if it comes back with that id,
 *           as NAME__ID, or unchanged after the same history. A result has the id of the call in
 *           its step that it names, or if it has none, of the first with its name that is still
 * unanswered.
 */
#pragma once

#include "model/gateway/memo.h"
#include "model/wire/wire.h"

/* After the history that `place` names, the workload gets the calls that are not in `denials`. */
void links_remember(struct memo *memo, struct hash place, const struct model_reply *given,
		    const json_t *denials);

/* For a step that follows `place`. */
void links_restore(struct memo *memo, struct hash place, struct messages *step);
