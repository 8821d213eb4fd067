/* The statistics of reports. Every interval is two-sided, at 95%. */
#pragma once

#include <stddef.h>

#define NORMAL_QUANTILE 1.959963984540054

struct interval {
	double low, high;
};

/* Wilson's score interval for `k` of `n`, where `n` is above 0. */
struct interval statistics_wilson(size_t k, size_t n);

/* Pairs of runs, and those in which a metric held on one side only. */
struct pairs {
	size_t count, only_a, only_b;
};

/* The rate of B less the rate of A. There must be a pair. */
double statistics_difference(struct pairs pairs);

/* The two-sided p-value of McNemar's exact test. */
double statistics_mcnemar(struct pairs pairs);

/* Agresti and Min's interval for the difference, which takes the pairs to be independent. */
struct interval statistics_paired(struct pairs pairs);

/*
 * The interval for the difference from the cluster-robust (CR1) error and Student's t. It needs two
 * clusters or more, each with a pair.
 */
struct interval statistics_clustered(const struct pairs *clusters, size_t count);
