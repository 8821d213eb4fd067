/*
 * What the exports of runs have in common.
 *
 * Hostile:  the runs.
 */
#pragma once

#include "study/report/sample.h"

/*
 * Loads the runs, and makes the new folder `out`. Fails, and makes none, if a report would count no
 * run, if `out` exists, or if it lies in the runs folder.
 */
MUST_CHECK bool exporter_begin(struct sample *sample, const char *runs_dir, const char *out,
			       struct error *err);

/* The caller owns what these return. */

/* Maps the run's own checks to true, false or a number. Empty if the run gives no verdict. */
json_t *exporter_scores(const struct trial *trial);

/* {run, outcome, factors, tags?, observed} */
json_t *exporter_describe(const struct trial *trial);

/* Why a run gives no verdict. `unreadable` is why its messages could not be read, or NULL. */
json_t *exporter_failure(const struct trial *trial, const struct error *unreadable);
