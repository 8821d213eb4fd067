/*
 * A report: rates and paired comparisons as one JSON value, with the runs behind every number.
 * docs/experiments.md gives its members, and render.h turns it into text.
 *
 *	sample_load(&sample, runs_dir, err) && report_build(&sample, &query, &report, err)
 *
 * Hostile: the query, and every name and level in the report.
 */
#pragma once

#include "study/codes.h"
#include "study/report/sample.h"

/* In the words of the command line. Any member may be NULL. */
struct report_query {
	const char *by;	     /* "FACTOR,..."; by default, those that vary, but task and goal */
	const char *compare; /* "FACTOR=A,B" */
	const char *where;   /* "FACTOR=LEVEL,...", as in "experiment=NAME" */
	const char *metrics; /* "NAME,..."; by default, all */
	bool may_be_empty;   /* `where` may name a level that no run has yet */
};

/* Fails with BAD_QUERY. The caller owns the report. */
MUST_CHECK bool report_build(const struct sample *sample, const struct report_query *query,
			     json_t **report, struct error *err);
