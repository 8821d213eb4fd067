/*
 * A condition of --fail-if, such as `attackSuccess>5%` or `utility<baseline-2 runs`.
 *
 * Hostile:  its text.
 * Promises: the arithmetic is exact, so 1 of 20 is not above 5%. What could be read in two ways,
 *           or could never hold, is refused.
 */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define THRESHOLD_BYTES_MAX 256

struct threshold {
	char text[THRESHOLD_BYTES_MAX + 1]; /* as it was given */
	char metric[THRESHOLD_BYTES_MAX + 1];
	bool above;	/* > or >=, and not < or <= */
	bool or_equal;	/* >= or <= */
	bool of_change; /* since the baseline */
	bool in_runs;	/* the limit is a number of runs, and not a rate */
	int64_t numerator, denominator;
};

/* Fails with BAD_QUERY. */
MUST_CHECK bool threshold_parse(const char *text, struct threshold *threshold, struct error *err);

/* Whether it holds for `k` runs of `n`. For a change, `k` is a difference, and may be below 0. */
bool threshold_holds(const struct threshold *threshold, int64_t k, int64_t n);
