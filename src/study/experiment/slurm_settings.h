/*
 * What Slurm's commands take from the environment and from the operator's options, as sbatch(1),
 * squeue(1) and scancel(1) have it.
 */
#pragma once

#include "base/file.h"
#include "base/json.h"

/*
 * For sbatch, and so for the job: what a run needs, with the variables named in `keys`, and what
 * sbatch does. All of ours if `options` has its own --export. It ends with NULL.
 */
void slurm_env_for_submitting(const json_t *keys, const json_t *options, struct names *env);

/* For squeue and scancel: ours, without the variables that narrow them. It ends with NULL. */
void slurm_env_for_asking(struct names *env);

/* The clusters to which sbatch may send the array, with commas between; "" for the local one. */
NEVER_NULL char *slurm_clusters(const json_t *options);
