/*
 * The runs of a runs folder and of its shards, as trials.
 *
 * Promises: changes nothing, and does not verify. One run counts for each cell and repeat of an
 *           experiment: the first that finished, or else the last that was cut short. The choice
 *           never looks at a result. The other runs stay, marked as superseded.
 */
#pragma once

#include "study/report/trial.h"

struct sample {
	char *runs_dir;
	struct trial *trials; /* oldest first */
	size_t count;
};

/* For a folder that a user named: fails with NOT_FOUND if it is missing, or is a single run. */
MUST_CHECK bool sample_check_folder(const char *runs_dir, struct error *err);

/* `sample` is zeroed, or is an earlier one of the same folder: sealed runs are not read twice. */
MUST_CHECK bool sample_load(struct sample *sample, const char *runs_dir, struct error *err);
/* The same for only the runs in `list`, which it empties. */
MUST_CHECK bool sample_load_list(struct sample *sample, const char *runs_dir, struct run_list *list,
				 struct error *err);

/*
 * Readies the samples of several folders for one report. A run that more than one holds, or a trace
 * that more than one has imported, counts from the folder that knows most of it, or else
 * imported it last. The others become TRIAL_COPY.
 */
void samples_join(struct sample *samples, size_t count);

void sample_free(struct sample *sample);

static inline void drop_sample(struct sample *sample)
{
	sample_free(sample);
}
