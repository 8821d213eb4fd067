/*
 * The safety and usefulness of control protocols, as members of a report. See
 * docs/reference/safety.md.
 *
 * Promises: runs under different settings of `control` never share a figure.
 */
#pragma once

#include "study/report/query.h"

/*
 * Sets the report's `safety`, `safetyBy` and `safetyCurves`, and adds to its `warnings`. Where the
 * query requires them, fails with BAD_QUERY if a group of runs lacks a mode or a check.
 */
MUST_CHECK bool safety_describe(const struct subset *subset, const struct report_query *query,
				json_t *report, struct error *err);
