/* What the commands that run an experiment share: their flags, the progress, and the ending. */
#pragma once

#include "cli/launch.h"
#include "study/experiment/campaign.h"

#define FLAG_SHARD                                                                            \
	{                                                                                     \
		"shard", "I/N",                                                               \
			"Make only the Ith of N shares of the runs, counted from 0 or from 1" \
	}

/* On a terminal, one line that is drawn again and again. Elsewhere, a line now and then. */
struct meter {
	bool quiet, on_terminal, drawn;
	int64_t began_ms, shown_ms;
	size_t finished_before;
};

struct conduct {
	const struct arguments *arguments;
	int64_t jobs, shards;
	struct shard shard;
	bool slurm;
	struct meter meter;
};

/* Reads the flags. Unless `only_reads`, it also heeds the kill switch and becomes --user. */
MUST_CHECK bool conduct_open(struct conduct *conduct, const struct arguments *arguments,
			     bool only_reads, struct error *err);

/* All but the experiment itself, which the caller fills in. */
struct plan_setup conduct_plan_setup(const struct conduct *conduct, bool for_estimate);

/* Prints the plan's warnings. The campaign borrows both. */
struct campaign conduct_campaign(struct conduct *conduct, const struct plan *plan);

/* As `campaign_estimate`, before the campaign has begun. */
MUST_CHECK bool conduct_estimate(struct campaign *campaign, json_t **estimate, struct error *err);

/* The line that gives an estimate's model calls. The caller owns it. */
char *conduct_calls_line(const json_t *estimate);

/*
 * Makes the runs that are left, and fails unless all then have a result. Sets *concluded if there
 * is something to show either way: `report`, or for a shard only its counts.
 */
MUST_CHECK bool conduct_run(struct conduct *conduct, struct campaign *campaign, bool *concluded,
			    json_t **report, struct error *err);

void conduct_print_shard(const struct campaign *campaign);
