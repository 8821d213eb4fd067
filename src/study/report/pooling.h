/* What a figure hides by taking runs together. */
#pragma once

#include "study/report/trial.h"

/*
 * The details in which the runs differ though no factor accounts for it, each with some of its
 * levels; NULL if there is none. The caller owns it.
 */
json_t *pooling_find_unlike(const struct trial *const *trials, size_t count);

/*
 * For imported runs: the metric's mean as their own harness works it out, which is over all the
 * runs that it scored, and over a sample's epochs first. NULL if it scored none.
 */
json_t *pooling_harness_mean(const struct trial *const *trials, size_t count, const char *metric);
