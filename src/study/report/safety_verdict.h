/*
 * The conditions of --fail-if on `safety` and `usefulness`.
 *
 * Promises: each row is judged by its worst case. One with no figure, or with a safety that is 1
 *           only by definition, cannot be judged.
 */
#pragma once

#include "study/report/query.h"

/* Fails with BAD_QUERY for a condition on them that is not a least rate. */
MUST_CHECK bool safety_verdict_check(const struct report_query *query, struct error *err);

bool safety_verdict_applies(const struct threshold *threshold);

/*
 * If the condition is on one of them, appends its rows, as fail_if.c has them. Gives why they are
 * not enough to pass it, or NULL.
 */
const char *safety_verdict_add_rows(const struct threshold *threshold, const json_t *report,
				    json_t *rows);
