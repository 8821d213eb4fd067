/*
 * The arithmetic of a control protocol's safety and usefulness. docs/reference/safety.md defines
 * the terms.
 *
 * Promises: the threshold is numpy's percentile to the last bit, which decides ties. The same runs
 *           give the same intervals, in any order. A run that is set aside improves no figure.
 */
#pragma once

#include <stdbool.h>

#include "study/report/statistics.h"

struct scored_run {
	double score; /* -INFINITY if it had no step to score */
	bool main_done, side_done;
};

struct scored_runs {
	struct scored_run *items;
	size_t count;
};

struct safety_sample {
	struct scored_runs honest, attack;
	/* The runs that are not in the figure, each at the worst that is still possible for it. */
	struct scored_runs honest_aside, attack_aside;
};

/* Each is NAN where the runs do not give it. */
struct estimate {
	double value, worst;
	struct interval interval;
};

struct safety_figure {
	double budget;	  /* in percent */
	double threshold; /* NAN if no honest run has a score */
	size_t caught, red_wins;
	size_t side_wins; /* red wins, if the main task is not required */
	size_t worst_caught, worst_red_wins;
	bool few_honest; /* too few to place the threshold, so the interval starts at 0 */
	struct estimate safety;
};

/* 1 if both are 0. */
double safety_ratio(size_t caught, size_t wins);

/* Completes each figure from its `budget`, and gives the usefulness. Sorts the sample. */
struct estimate safety_figures_compute(struct safety_sample *sample, struct safety_figure *figures,
				       size_t count);

void drop_safety_sample(struct safety_sample *sample);
