/* Tells a failure that every run would meet from one that a few runs met by chance. */
#pragma once

#include "study/experiment/plan.h"
#include "study/report/setback.h"

struct outage {
	const struct plan *plan;
	/* By a cell's `models`, so that a model that works does not hide one that does not. */
	size_t *failed_in_a_row;
};

struct outage outage_new(const struct plan *plan);
void outage_free(struct outage *outage);

/* Notes how a run ended. Fails, with the cause, if no further run should start. */
MUST_CHECK bool outage_check(struct outage *outage, size_t run, const struct setback *setback,
			     struct error *err);

/* The error, with exit status 3, of an experiment that this stops. `err` may hold the two texts. */
void outage_explain(const char *code, const char *reason, struct error *err);
