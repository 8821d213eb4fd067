/*
 * What a runs folder remembers of an experiment, in experiments/NAME/: its manifest, the shared
 * budget, and the latest report. The runs themselves say how far it has come.
 */
#pragma once

#include "study/report/sample.h"

#define MANIFEST_FILE "experiment.json"
#define BUDGET_FILE "budget.json"
/* A process holds a lock on a file of such a name while it runs the experiment, or a shard. */
#define LOCK_PREFIX ".lock-"

/* experiments/NAME/`file`, or the folder if `file` is NULL. The caller owns the path. */
char *manifest_path(const char *runs_dir, const char *name, const char *file);

/*
 * {format, name, digest, seed, repeats, runs, factors, worlds, firstRepeats?, audit?}, or NULL
 * if it has not begun.
 */
MUST_CHECK bool manifest_read(const char *runs_dir, const char *name, json_t **manifest,
			      struct error *err);

/* Stores it unless there is one. Of several processes that try at once, one wins. */
MUST_CHECK bool manifest_offer(const char *runs_dir, const json_t *manifest, struct error *err);

/* Stores it with more repeats. `runs` is the new number of runs in all. */
MUST_CHECK bool manifest_extend(const char *runs_dir, json_t *manifest, size_t repeats, size_t runs,
				struct error *err);

/* The repeats that it began with, which are part of its digest. */
size_t manifest_first_repeats(const json_t *manifest);

/* Whether the trial is a run of the experiment that the manifest describes. */
bool manifest_owns(const json_t *manifest, const struct trial *trial);

/* Whether it bears the name, and yet is not. */
bool manifest_disowns(const json_t *manifest, const struct trial *trial);

/*
 * A list with one {name, runs, finished, errors, running, calls, repeats, factors} for each
 * experiment of the sample's folder. `runs` is the number planned, and `errors` are among the
 * finished. The caller owns it.
 */
json_t *manifest_progress(const struct sample *sample);
/* One item of that list. */
json_t *manifest_describe_progress(const struct sample *sample, const json_t *manifest);

/* The names of the experiments that a process is running now. The caller owns the list. */
json_t *manifest_list_live(const char *runs_dir);
