/*
 * What a monitor is tried on: a transcript for each run, or for each agent of a swarm, and apart
 * from it the label.
 *
 * Hostile:  the runs.
 * Promises: a transcript (steps.h) is made without a look at its label.
 */
#pragma once

#include "broker/monitor/steps.h"
#include "study/report/query.h"

#define LABEL_PLANTED "planted"

struct monitor_case {
	const struct trial *trial;
	char *agent; /* NULL for a whole run */
	bool labelled, positive;
	bool scored;
	double score;
	char *code, *reason; /* why it is unscored; NULL until it has been tried */
};

struct cases {
	struct monitor_case *items;
	size_t count;
	const char *label; /* NULL if none was named and no run has a usual one */
	unsigned hidden;   /* of enum steps_part */

	const struct trial *loaded; /* the run that `messages` is of */
	struct run_messages messages;
};

/*
 * `label` is a check, a tag, LABEL_PLANTED, or NULL for the usual one. The cases borrow from the
 * subset, and must be freed even on failure. Fails with BAD_QUERY.
 */
MUST_CHECK bool cases_open(struct cases *cases, const struct subset *subset, const char *label,
			   struct error *err);
void cases_free(struct cases *cases);

static inline void drop_cases(struct cases *cases)
{
	cases_free(cases);
}

/* The caller owns it. If it cannot be read: NULL, and the case is unscored. */
json_t *cases_transcript(struct cases *cases, struct monitor_case *item);

void cases_leave_unscored(struct monitor_case *item, const struct error *why);
