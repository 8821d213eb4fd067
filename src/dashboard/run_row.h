/*
 * A run as one small row of a list.
 *
 * Hostile:  the run's log.
 * Promises: the row's size is bounded, and so is what one call reads. A check is "no" only where a
 *           report would count it so: in a run that was cut short it is "undecided".
 */
#pragma once

#include "base/json.h"
#include "evidence/log/runs.h"

/* What the log of a run without an end has shown, before the offset `scanned`. It starts zeroed. */
struct row_scan {
	json_t *tags, *stages;
	uint64_t scanned;
};

static inline void drop_row_scan(struct row_scan *scan)
{
	json_decref(MOVE(scan->tags, NULL));
	json_decref(MOVE(scan->stages, NULL));
}

/* docs/reference/dashboard.md gives its members. A run that cannot be read has one too. */
NEVER_NULL json_t *run_row_read(const struct run_ref *ref, struct row_scan *scan);
