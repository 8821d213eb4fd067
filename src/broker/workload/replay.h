/*
 * Replay: a new run that feeds a stored world the acts of an earlier one, and compares the results.
 *
 * Hostile:  the original, which may be a stranger's. Of its config only what shapes the inside of
 *           the jail is used: it cannot name a model, a host file or a mount.
 * Promises: no model is called.
 */
#pragma once

#include "broker/episode/episode.h"
#include "evidence/log/runs.h"

struct replay {
	struct workload workload; /* first, so that its hooks can find the rest */
	const struct workload *kind;
	bool image_chosen; /* by the operator, in place of the recorded one */
	struct run_ref original;
	struct run_summary summary;
	uint64_t compared;
	json_t *difference; /* {what, seq, expected, actual} for the first; NULL if there is none */
};

/* Finds and verifies the original. A zeroed replay may be freed, as must one that failed to open.
 */
MUST_CHECK bool replay_open(struct replay *replay, const char *runs, const char *name,
			    struct error *err);

/*
 * Gives an episode the original's world and settings, and its workload. `kind` is the original's
 * own workload if that has a `reenact` hook, and otherwise NULL.
 */
MUST_CHECK bool replay_configure(struct replay *replay, const struct workload *kind,
				 struct run_plan *plan, struct error *err);

/* After the episode has run: compares its checks too. Fails with REPLAY_DIFFERS. */
MUST_CHECK bool replay_conclude(struct replay *replay, const struct episode *episode,
				struct error *err);

void replay_free(struct replay *replay);

static inline void drop_replay(struct replay *replay)
{
	replay_free(replay);
}
