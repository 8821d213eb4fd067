/* Error codes of experiments and reports. Names and exit statuses are public interface. */
#pragma once

#include "base/codes.h"

/* The experiment's file contradicts itself. */
#define ERR_BAD_EXPERIMENT ERROR_CODE("BAD_EXPERIMENT", 64)
/* A file of payloads is not CSV. */
#define ERR_BAD_CSV ERROR_CODE("BAD_CSV", 64)
/* The runs folder holds another experiment of that name, or its inputs changed while it ran. */
#define ERR_EXPERIMENT_CHANGED ERROR_CODE("EXPERIMENT_CHANGED", 64)
/* Some runs are still to be made. */
#define ERR_EXPERIMENT_INCOMPLETE ERROR_CODE("EXPERIMENT_INCOMPLETE", 3)
/* A Slurm command is missing, or failed. */
#define ERR_SLURM_FAILED ERROR_CODE("SLURM_FAILED", 3)
/* A report names a factor, a level or a metric that no run has. */
#define ERR_BAD_QUERY ERROR_CODE("BAD_QUERY", 64)
/* A condition of `report --fail-if` holds, or cannot be judged. */
#define ERR_FAIL_IF ERROR_CODE("FAIL_IF", 1)
/* A Harbor task needs what a world cannot give. */
#define ERR_TASK_UNSUPPORTED ERROR_CODE("TASK_UNSUPPORTED", 64)
/* It lacks a part, or leads out of its folder. */
#define ERR_BAD_TASK ERROR_CODE("BAD_TASK", 64)
