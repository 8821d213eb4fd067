/* Makes the live machine ready for the agent: `start`, and then `healthCheck`. */
#pragma once

#include "broker/episode/episode.h"

/* `holder` is the world or a step. Fails with SETUP_FAILED, or with what ended the episode. */
MUST_CHECK bool readiness_reach(struct episode *episode, const json_t *holder, struct error *err);

/* The longest that can take. */
int64_t readiness_most_ms(const struct run_plan *plan, const json_t *holder);
