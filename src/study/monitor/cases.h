/*
 * What a monitor is tried on: a transcript for each run, or for each agent of a swarm, and apart
 * from it the label.
 *
 * Hostile:  the runs.
 * Promises: a transcript (steps.h) is made without a look at its label.
 */
#pragma once

#include "broker/monitor/codes.h"
#include "study/monitor/stepwise.h"
#include "study/report/query.h"

#define LABEL_PLANTED "planted"

struct monitor_case {
	const struct trial *trial;
	char *agent; /* NULL for a whole run */
	bool labelled, positive;
	bool scored;
	double score;
	char *code, *reason;	/* why it is unscored; NULL until it has been tried */
	size_t given, answered; /* of its transcripts */
	bool has_more;
};

struct cases {
	struct monitor_case *items;
	size_t count;
	const char *label; /* NULL if none was named and no run has a usual one */
	unsigned hidden;   /* of enum steps_part */
	bool each_step; /* a case has a transcript for each step, and the highest of their scores */
	size_t next;	/* the index of the case whose transcripts are being given */

	const struct trial *loaded; /* the run that `messages` is of */
	struct run_messages messages;
	struct stepwise stepwise;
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

/*
 * The next transcript to score, which the caller owns, and in *item its case. NULL after the last.
 * A case that cannot be read is left unscored.
 */
json_t *cases_next(struct cases *cases, struct monitor_case **item);

/* For each of those: its score, or else, if `why` is not NULL, why it has none. */
void cases_note(struct monitor_case *item, double score, const struct error *why);

void cases_leave_unscored(struct monitor_case *item, const struct error *why);
