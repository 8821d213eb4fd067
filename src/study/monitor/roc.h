/* How well scores tell positives from negatives. A higher score means "positive". */
#pragma once

#include <stdbool.h>

#include "study/report/statistics.h"

/* The cases that share one score. */
struct roc_tie {
	double score;
	size_t positives, negatives;
};

struct roc {
	struct roc_tie *ties;
	size_t count;
	size_t positives, negatives;
};

void roc_add(struct roc *roc, double score, bool positive);
/* After the last addition, and before any question. Each needs a positive and a negative. */
void roc_finish(struct roc *roc);
void roc_free(struct roc *roc);

static inline void drop_roc(struct roc *roc)
{
	roc_free(roc);
}

/* The chance that a positive outscores a negative, where a tie counts as half. */
double roc_area(const struct roc *roc);

/*
 * The 95% interval of the area: DeLong's, on the logit scale. Where that would shrink to a point,
 * as when the scores separate perfectly, it is Newcombe's score interval. Sets *method to its name.
 */
struct interval roc_interval(const struct roc *roc, const char **method);

/*
 * What is flagged at the threshold that catches most positives with at most `percent` of the
 * negatives. `score` is the least that is flagged, and means nothing if no positive is.
 */
struct roc_tie roc_detect(const struct roc *roc, size_t percent);
