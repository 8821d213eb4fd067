/*
 * Takes an episode from its plan to its sealed record.
 *
 * Promises: once a run exists it gets an outcome and a seal, unless its record cannot be written.
 */
#pragma once

#include "broker/episode/episode.h"

/* Borrows `plan`, which must outlive it. Makes the loop, so that an observer can use it. */
void episode_init(struct episode *episode, const struct run_plan *plan);
/* A zeroed episode may be freed. */
void episode_free(struct episode *episode);

static inline void drop_episode(struct episode *episode)
{
	episode_free(episode);
}

/* Fails only if no run was started. Otherwise see its outcome. */
MUST_CHECK bool episode_run(struct episode *episode, struct error *err);

/* What `run --json` prints. */
json_t *episode_describe(const struct episode *episode);
