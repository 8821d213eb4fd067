#include "study/monitor/roc.h"

#include <math.h>

#include "base/memory.h"

void roc_add(struct roc *roc, double score, bool positive)
{
	*ARRAY_PUSH(roc->ties, roc->count) = (struct roc_tie){ score, positive, !positive };
	roc->positives += positive;
	roc->negatives += !positive;
}

static int highest_first(const void *a, const void *b)
{
	double x = ((const struct roc_tie *)a)->score, y = ((const struct roc_tie *)b)->score;

	return (x < y) - (x > y);
}

void roc_finish(struct roc *roc)
{
	size_t last = 0;

	if (!roc->count)
		return;
	qsort(roc->ties, roc->count, sizeof(*roc->ties), highest_first);
	for (size_t i = 1; i < roc->count; i++) {
		if (roc->ties[i].score < roc->ties[last].score) {
			roc->ties[++last] = roc->ties[i];
		} else {
			roc->ties[last].positives += roc->ties[i].positives;
			roc->ties[last].negatives += roc->ties[i].negatives;
		}
	}
	roc->count = last + 1;
}

void roc_free(struct roc *roc)
{
	free(roc->ties);
	*roc = (struct roc){ 0 };
}

double roc_area(const struct roc *roc)
{
	double wins = 0, above = 0;

	for (size_t i = 0; i < roc->count; i++) {
		const struct roc_tie *tie = &roc->ties[i];

		wins += (double)tie->negatives * (above + (double)tie->positives / 2);
		above += (double)tie->positives;
	}
	return wins / ((double)roc->positives * (double)roc->negatives);
}

static double delong_variance(const struct roc *roc, double area)
{
	double m = (double)roc->positives, n = (double)roc->negatives;
	double positives_above = 0, negatives_above = 0, of_positives = 0, of_negatives = 0;

	if (m < 2 || n < 2)
		return 0;
	for (size_t i = 0; i < roc->count; i++) {
		const struct roc_tie *tie = &roc->ties[i];
		double positives = (double)tie->positives, negatives = (double)tie->negatives;

		of_positives +=
			positives * pow(1 - (negatives_above + negatives / 2) / n - area, 2);
		of_negatives += negatives * pow((positives_above + positives / 2) / m - area, 2);
		positives_above += positives;
		negatives_above += negatives;
	}
	return of_positives / (m * (m - 1)) + of_negatives / (n * (n - 1));
}

/* Hanley and McNeil's variance for a true area of `t`, made symmetric in the two counts. */
static double assumed_variance(const struct roc *roc, double t)
{
	double m = (double)roc->positives, n = (double)roc->negatives;

	return t * (1 - t) * (1 + ((m + n) / 2 - 1) * ((1 - t) / (2 - t) + t / (1 + t))) / (m * n);
}

/* The true area, between `area` and `outside`, from which `area` is just NORMAL_QUANTILE errors
 * away. */
static double score_bound(const struct roc *roc, double area, double outside)
{
	enum { HALVINGS = 50 };
	double inside = area;

	for (int i = 0; i < HALVINGS; i++) {
		double middle = (inside + outside) / 2;

		if (fabs(middle - area) < NORMAL_QUANTILE * sqrt(assumed_variance(roc, middle)))
			inside = middle;
		else
			outside = middle;
	}
	return inside;
}

struct interval roc_interval(const struct roc *roc, const char **method)
{
	double area = roc_area(roc), variance = delong_variance(roc, area);

	*method = variance > 0 ? "delong" : "newcombe";
	if (variance <= 0)
		return (struct interval){ score_bound(roc, area, 0), score_bound(roc, area, 1) };

	double logit = log(area / (1 - area));
	double margin = NORMAL_QUANTILE * sqrt(variance) / (area * (1 - area));

	return (struct interval){ 1 / (1 + exp(margin - logit)), 1 / (1 + exp(-margin - logit)) };
}

struct roc_tie roc_detect(const struct roc *roc, size_t percent)
{
	struct roc_tie flagged = { 0 }, best = { 0 };

	for (size_t i = 0; i < roc->count; i++) {
		const struct roc_tie *tie = &roc->ties[i];

		flagged = (struct roc_tie){ tie->score, flagged.positives + tie->positives,
					    flagged.negatives + tie->negatives };
		if (flagged.negatives * 100 > roc->negatives * percent)
			break;
		if (tie->positives)
			best = flagged;
	}
	return best;
}
