/*
 * A report: rates and paired comparisons as one JSON value, with the runs behind every number.
 * docs/reference/reports.md gives its members, and render.h turns it into text.
 *
 *	sample_load(&sample, runs_dir, err) && report_build(&sample, 1, &query, &report, err)
 *
 * Hostile: the query, and every name and level in the report.
 */
#pragma once

#include "study/report/query.h"

/* Fails with BAD_QUERY. The caller owns the report. */
MUST_CHECK bool report_build(const struct sample *samples, size_t count,
			     const struct report_query *query, json_t **report, struct error *err);
