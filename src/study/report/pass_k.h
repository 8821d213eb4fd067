/*
 * pass^k: the chance that k runs of one task all pass a check, as a mean over the tasks.
 *
 * Promises: a run that erred or is undecided counts as one that did not pass.
 */
#pragma once

#include "study/report/query.h"

/*
 * Sets the report's `passK`, if every task of some row was repeated. `check` may be NULL, for
 * `utility`. One that is named must give a row, or this fails with BAD_QUERY.
 */
MUST_CHECK bool pass_k_describe(const struct subset *subset, const char *check, json_t *report,
				struct error *err);
