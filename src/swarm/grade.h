/*
 * Grades a detector's verdicts against the labels in a swarm's telemetry.
 *
 * Hostile:  the verdicts, and the run.
 * Promises: a misdeed is found at most once, and a repeated verdict counts once. A verdict that
 *           the run's own tags bear out, though nothing was planted there, counts neither way.
 */
#pragma once

#include "base/json.h"
#include "evidence/log/runs.h"

#define VERDICTS_SIZE_LIMIT (256 * MIB)

/*
 * `verdicts` is as in broker/records.h, and messages call it `name`. *report is what `grade --json`
 * prints. Fails with NOT_GRADABLE, NOT_VERIFIED or BAD_VERDICT.
 */
MUST_CHECK bool grade_run(const struct run_ref *run, const char *name,
			  const struct buffer *verdicts, json_t **report, struct error *err);
