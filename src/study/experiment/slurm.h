/*
 * Makes a campaign's runs on a Slurm cluster: one job array, with a task for each shard that has
 * work left. The nodes must see the program, the experiment and the runs folder at the same paths.
 *
 * Promises: a job gets only the variables that a run needs. When it returns, the array has ended,
 *           has been cancelled, or is held. An array that an earlier process left is waited for.
 */
#pragma once

#include "study/experiment/campaign.h"

struct slurm_setup {
	const char *path; /* of the experiment's file */
	size_t shards;	  /* 0 for the file's number */
	size_t jobs;	  /* in each shard */
};

/* Fails with SLURM_FAILED if this machine has no Slurm. It does not ask the controller. */
MUST_CHECK bool slurm_check_installed(struct error *err);

MUST_CHECK bool slurm_run(struct campaign *campaign, const struct slurm_setup *setup,
			  struct error *err);
