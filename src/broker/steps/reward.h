/*
 * Rewards: a mapping from names to finite numbers.
 *
 * Hostile:  the texts that they are read from.
 * Promises: what is not plainly a reward is an error, and never 0.
 */
#pragma once

#include "base/json.h"

#define REWARD_NAME "reward"
#define REWARD_COUNT_LIMIT 256

/* These fail with REWARD_MALFORMED. The caller owns `*rewards`. */
MUST_CHECK bool reward_from_text(const char *text, size_t length, json_t **rewards,
				 struct error *err);
MUST_CHECK bool reward_from_json(const char *text, size_t length, json_t **rewards,
				 struct error *err);

/* From what pytest printed. Fails with REWARD_MISSING unless a whole summary has a test in it. */
MUST_CHECK bool reward_from_pytest(const char *text, size_t length, json_t **rewards,
				   struct error *err);

/* Of a list of rewards. One that a step lacks counts as 0 there. The caller owns the result. */
json_t *reward_mean(const json_t *list);

/* `least` is NULL, a number for REWARD_NAME, or a mapping. A reward that is absent is below it. */
bool reward_reaches(const json_t *rewards, json_t *least);
