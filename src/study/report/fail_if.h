/*
 * Judges the conditions of --fail-if.
 *
 * Promises: a condition passes only if it would not hold however each doubt was settled: an error,
 *           an earlier try, or a run with no partner in the baseline. One that cannot be judged
 *           fails.
 */
#pragma once

#include "study/report/query.h"

/*
 * Sets the report's `failIf` and `failed`; it must have its `gaps`. Side B of the matching is the
 * subset's runs, and side A is the baseline's, if there is one.
 */
void fail_if_judge(const struct report_query *query, const struct subset *subset,
		   struct matching *matching, json_t *report);
