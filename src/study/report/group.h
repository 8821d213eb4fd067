/* Trials that have the same level of each factor in a list. */
#pragma once

#include "study/report/trial.h"

struct group {
	const json_t *by;
	const struct trial *const *trials;
	size_t count;
	size_t later; /* the trials that follow, in the groups still to come */
};

/*
 * Sorts the trials, and gives an empty group that stands before the first:
 *
 *	for (struct group group = groups_of(trials, count, by); group_next(&group);)
 */
struct group groups_of(const struct trial **trials, size_t count, json_t *by);
bool group_next(struct group *group);

/* Compares as strcmp does. It is 0 for trials of one group. */
int group_order(const struct trial *a, const struct trial *b, const json_t *by);

/* Factor to level. The caller owns it. */
json_t *group_levels(const struct group *group);
