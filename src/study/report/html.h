/*
 * A report as one web page, which can be mailed alone.
 *
 * Hostile:  every name and level in the report, and the runs' logs.
 * Promises: it has no script, loads nothing, links only to itself, and names no folder of the
 *           host's. Text stays text.
 */
#pragma once

#include "study/report/appendix.h"

/* What the report was built from. */
struct html_sources {
	const struct sample *samples;
	size_t count;
	const struct report_query *query;
	size_t transcript_bytes;
};

/* `out` is empty. */
void html_write_report(struct buffer *out, const json_t *report,
		       const struct html_sources *sources);
