/*
 * A plan in a runs folder: which of its runs are still to be made, and what they share.
 *
 * Runs in:  the supervisor of an experiment, or of one shard of it.
 * Promises: the runs themselves are the only record of progress, so a campaign can die at any
 *           moment. A plan that differs from the one begun under its name is refused.
 *
 * Runs are numbered repeat by repeat, so that an experiment that stops early is still balanced.
 * workers.h makes them here, and slurm.h elsewhere.
 */
#pragma once

#include "broker/sentinel.h"
#include "study/experiment/plan.h"
#include "study/report/sample.h"

/* One of `count` unbroken stretches of the runs. A `count` of 0 is the whole experiment. */
struct shard {
	size_t index, count;
};

struct progress_counts {
	size_t runs, finished, errors, running;
};

struct campaign {
	/* The caller fills these in. */
	const struct plan *plan;
	const char *runs;
	struct shard shard;
	/* Called when `counts` may have changed, with NULL or something to tell the operator. */
	void (*observer)(void *context, const struct progress_counts *counts, const char *notice);
	void *observer_context;
	json_t *audit; /* borrowed, or NULL: the outline of an audit, for a new manifest */

	json_t *manifest;
	struct sample sample;
	bool *finished;			  /* for each of the plan's runs */
	unsigned *failures;		  /* likewise: its tries that the surroundings cut short */
	struct progress_counts counts;	  /* of the shard */
	const struct trial *last_failure; /* of the shard's unfinished runs; or NULL */

	/* From `campaign_begin`. */
	struct loop *loop;
	struct sentinel *sentinel;
	struct budget *budget;
	char *budget_path;
	char *own_runs; /* where this process's runs go */
	int lock;	/* the caller sets it to -1 */
};

/* Learns what is done, and writes nothing. Fails with EXPERIMENT_CHANGED. */
MUST_CHECK bool campaign_survey(struct campaign *campaign, struct error *err);

/* Fails with EXPERIMENT_CHANGED if a survey found more repeats than the plan has. */
MUST_CHECK bool campaign_check_repeats(const struct campaign *campaign, struct error *err);

/* Registers the experiment, waits for any other process on the same shard, and surveys. */
MUST_CHECK bool campaign_begin(struct campaign *campaign, struct error *err);

/* Commits to the shards' ledgers and surveys. `report` is NULL for a shard, which stores none. */
MUST_CHECK bool campaign_conclude(struct campaign *campaign, json_t **report, struct error *err);

void campaign_free(struct campaign *campaign);

static inline void drop_campaign(struct campaign *campaign)
{
	campaign_free(campaign);
}

/* The first of a shard's runs, and the one after its last. */
size_t campaign_first(const struct campaign *campaign, struct shard shard);
size_t campaign_end(const struct campaign *campaign, struct shard shard);

/* Makes the shard's ledger a child of the runs folder's, or commits to what it has gained. */
MUST_CHECK bool campaign_commit(const struct campaign *campaign, struct shard shard,
				struct error *err);

/* The whole config of one run. The caller owns it. */
json_t *campaign_config(const struct campaign *campaign, size_t run);

/* Fails with BUDGET_SPENT if no further call could be made. */
MUST_CHECK bool campaign_check_budget(const struct campaign *campaign, struct error *err);

/* {name, cells, repeats, runs, finished, maxCalls, maxCallsWithoutRetries, warnings}. */
MUST_CHECK bool campaign_estimate(const struct campaign *campaign, json_t **estimate,
				  struct error *err);

void campaign_tell(const struct campaign *campaign, const char *notice);
