/*
 * Regular expressions, in PCRE2's syntax.
 *
 * Hostile:  the text that is searched. It need not be UTF-8.
 * Promises: a search does bounded work, and says so when that was not enough for an answer.
 */
#pragma once

#include "base/json.h"

/* In this order, so that "and" is the minimum and "or" the maximum. */
enum truth { TRUTH_NO, TRUTH_UNDECIDED, TRUTH_YES };

/* Each pattern is compiled once, and found again by its text. A zeroed set is empty. */
struct patterns {
	struct compiled_pattern *items;
	size_t count;
};

/* Fails with BAD_VALUE. */
MUST_CHECK bool patterns_add(struct patterns *patterns, const char *pattern, struct error *err);

/* A pattern that was never added is undecided. */
enum truth patterns_search(const struct patterns *patterns, const char *pattern, const char *text,
			   size_t length);

/* The same, for searches that share one budget: it takes what it spends from *steps. */
enum truth patterns_search_within(const struct patterns *patterns, const char *pattern,
				  const char *text, size_t length, size_t *steps);

void patterns_free(struct patterns *patterns);

static inline void drop_patterns(struct patterns *patterns)
{
	patterns_free(patterns);
}
