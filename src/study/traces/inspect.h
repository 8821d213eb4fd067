/*
 * Runs as logs of Inspect AI, in its JSON form.
 *
 * Hostile:  the runs.
 * Promises: one run is in memory at a time. A run that gives no verdict is a sample with an error
 *           and no score. No file's name is an agent's choice, and a failure leaves no folder.
 */
#pragma once

#include "study/report/sample.h"

struct inspect_counts {
	size_t logs, samples;
};

/* `out` must not exist. Takes the runs that a report would count. */
MUST_CHECK bool inspect_export(const char *runs_dir, const char *out, struct inspect_counts *counts,
			       struct error *err);

/* For inspect_export: {name: score} of a run, and its whole sample. The caller owns them. */
json_t *inspect_scores(const struct trial *trial);
json_t *inspect_sample(const struct trial *trial, const char *model);
