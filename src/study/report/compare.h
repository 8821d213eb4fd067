/* Paired comparisons: of two levels of a factor, or of a report and its baseline. */
#pragma once

#include "study/report/trial.h"

struct comparison {
	char *factor;
	char *levels[2]; /* A and B */
};

struct match {
	const struct trial *sides[2]; /* A and B; one may be NULL */
	size_t cluster;
};

struct matching {
	struct match *matches;
	size_t count;
	size_t cluster_count;
	json_t *turns, *places; /* for compare_add */
};

/*
 * Gives a run the first free place on its side among those of its cell and repeat. A matching
 * starts zeroed.
 */
void compare_add(struct matching *matching, const struct trial *trial, size_t side, json_t *cell);

/*
 * Pairs each run at level A with one at level B that has the same other factors and repeat. Where
 * several would do, they pair in the order in which they were made.
 */
struct matching compare_match(const struct comparison *comparison,
			      const struct trial *const *trials, size_t count);

static inline void drop_matching(struct matching *matching)
{
	free(matching->matches);
	json_decref(matching->turns);
	json_decref(matching->places);
}

/*
 * Sorts the matches by the levels of side B, or of A where that is alone, and visits each group
 * with the same levels of `by`, which may be NULL. The visitor borrows both arguments.
 */
typedef void compare_group_fn(void *context, const struct matching *group, json_t *levels);
void compare_visit_groups(struct matching *matching, const json_t *by, compare_group_fn *visit,
			  void *context);

/* Adds a metric's figures to a row. The matching is compare_match's, or a visited group. */
void compare_describe(const struct matching *matching, struct metric metric, json_t *row);
