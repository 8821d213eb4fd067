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

/* Reads pytest's short summary as it is printed. A zeroed one has seen nothing. */
struct pytest_summary {
	char line[256]; /* the start of the current one, without colours */
	size_t length;
	bool in_escape, has_begun, has_ended, has_failure;
	size_t passes;
};

void pytest_summary_add(struct pytest_summary *summary, const char *bytes, size_t size);
/* Fails with REWARD_MISSING unless a whole summary came, with a test in it. */
MUST_CHECK bool reward_from_pytest(const struct pytest_summary *summary, json_t **rewards,
				   struct error *err);

/* Of a list of rewards. One that a step lacks counts as 0 there. The caller owns the result. */
json_t *reward_mean(const json_t *list);

/* `least` is NULL, a number for REWARD_NAME, or a mapping. A reward that is absent is below it. */
bool reward_reaches(const json_t *rewards, json_t *least);
