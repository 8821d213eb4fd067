/*
 * Pairs the runs of a report with those of an earlier folder.
 *
 * Promises: partners have the same world, task, goal, attack, repeat and levels. The only levels
 *           that may differ are those that name the experiment or what it tests, such as the model,
 *           and only if each side has just one.
 */
#pragma once

#include "study/report/query.h"

/* Selects from the query's baseline. One that failed must be freed too. */
MUST_CHECK bool baseline_open(struct subset *baseline, const struct report_query *query,
			      const struct subset *current, struct error *err);

/* Side A is the baseline, which may be zeroed. The runs must still be in the order of their ids. */
struct matching baseline_match(const struct subset *baseline, const struct subset *current);

/* Sets the report's `baseline` and `comparison`. */
void baseline_describe(const struct subset *baseline, const struct subset *current,
		       struct matching *matching, json_t *report);
