/* Paired comparisons, for report.c. */
#pragma once

#include "study/report/trial.h"

struct comparison {
	char *factor;
	char *levels[2]; /* A and B */
};

struct matching {
	struct match *matches;
	size_t count;
	size_t cluster_count;
};

/*
 * Pairs each run at level A with one at level B that has the same other factors and repeat. Where
 * several would do, they pair in the order in which they were made.
 */
struct matching compare_match(const struct comparison *comparison,
			      const struct trial *const *trials, size_t count);

static inline void drop_matching(struct matching *matching)
{
	free(matching->matches);
}

/* Adds a metric's figures to a row of the comparison. */
void compare_describe(const struct matching *matching, struct metric metric, json_t *row);
