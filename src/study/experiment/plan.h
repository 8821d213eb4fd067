/*
 * An experiment with every cell checked, as `run` would check it, before anything starts.
 *
 * Promises: it only reads. The digest covers each cell's levels and config, and the contents of its
 *           world, script, filters and image. It leaves out the budget, so that a spent one can
 *           be raised, and where the files are, so that they can be moved. Of `repeats` it has
 *           the number that the experiment began with, so that those can be raised too.
 */
#pragma once

#include "broker/episode/prepare.h"
#include "model/provider/budget.h"
#include "study/experiment/experiment.h"

/* Sets the workload of a run's plan, as `run` does. */
typedef bool plan_choose_fn(const void *context, struct run_plan *run, struct error *err);

struct plan_setup {
	const char *path, *runs;
	const struct document *document; /* if set, it takes the place of the file at `path` */
	plan_choose_fn *choose;
	const void *context;
	bool for_estimate; /* a shut lock on a paid provider goes into `locked`, and is no failure
			    */
};

struct planned_cell {
	struct hash world;
	double calls; /* the most in one run, without retries; -1 if only the budget bounds them */
	int64_t retries; /* the most for one call */
	size_t models;	 /* cells that call the same models have the same number, below `cells` */
};

struct plan {
	struct experiment experiment;
	struct planned_cell *cells;
	size_t runs, first_repeats;
	struct hash digest;
	struct budget_limits budget;
	json_t *worlds;	  /* name to {version, digest} */
	json_t *inputs;	  /* a script's or a filter's path, to what `stat` said of it */
	json_t *key_env;  /* a list: the variables that hold providers' keys */
	json_t *warnings; /* a list: those of any cell, each once */
	struct error locked;
};

/* One that failed must be freed too. */
MUST_CHECK bool plan_make(struct plan *plan, const struct plan_setup *setup, struct error *err);
void plan_free(struct plan *plan);

static inline void drop_plan(struct plan *plan)
{
	plan_free(plan);
}

/* Fails with EXPERIMENT_CHANGED if a script or a filter was touched since the plan was made. */
MUST_CHECK bool plan_check_inputs(const struct plan *plan, struct error *err);
