/* A query, and the runs, factors and metrics that it selects from a sample. */
#pragma once

#include "study/codes.h"
#include "study/report/compare.h"
#include "study/report/sample.h"
#include "study/report/threshold.h"

enum safety_wish { SAFETY_UNWANTED, SAFETY_IF_POSSIBLE, SAFETY_REQUIRED };

/* In the words of the command line. Any member may be NULL. */
struct report_query {
	const char *by;	     /* "FACTOR,..."; by default, those that vary, but task and goal */
	const char *compare; /* "FACTOR=A,B" */
	const char *where;   /* "FACTOR=LEVEL,...", as in "experiment=NAME" */
	const char *metrics; /* "NAME,..."; by default, all */
	bool may_be_empty;   /* `where` may name a level that no run has yet */
	bool wants_gaps;     /* see gaps.h; thresholds imply it */
	const struct threshold *thresholds;
	size_t threshold_count;
	const struct sample *baseline; /* in place of `compare` */
	const char *baseline_where;    /* by default, `where` as far as it applies */
	enum safety_wish safety;
	const char *audit_budgets; /* "PERCENT,..." */
	const char *pass_k;	   /* a check */
};

struct subset {
	const struct sample *samples; /* one for each runs folder */
	size_t sample_count;
	bool is_baseline;
	const struct trial **all;
	size_t all_count;
	json_t *where;		     /* factor to level */
	const struct trial **trials; /* those that match `where` and count */
	size_t count;
	const struct trial **left_out; /* those that match and do not count */
	size_t left_out_count;
	json_t *levels; /* factor or trait to the sorted list of its levels */
	json_t *by;	/* a list of factors */
	struct metric *metrics;
	size_t metric_count;
	json_t *metric_names;	      /* of all that the runs have, whichever the query keeps */
	json_t *named_metrics;	      /* those that --metrics or a threshold names */
	struct comparison comparison; /* `factor` is NULL for none */
};

/* The subset borrows from the samples. One that failed must be freed too. */
MUST_CHECK bool subset_open(struct subset *subset, const struct sample *samples, size_t count,
			    const struct report_query *query, struct error *err);
/* Only the runs and their levels. `where` maps a factor to a level, which no run need have. */
void subset_select(struct subset *subset, const struct sample *samples, size_t count,
		   json_t *where);
void subset_free(struct subset *subset);

static inline void drop_subset(struct subset *subset)
{
	subset_free(subset);
}
