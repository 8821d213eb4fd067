/*
 * What a person is shown of an act that waits: the act whole, and what led up to it.
 * docs/reference/approvals.md lists the members.
 *
 * Hostile: the act, and the earlier ones.
 */
#pragma once

#include "broker/act/act.h"
#include "evidence/log/events.h"

/* What has been gathered from the run's own log. Zeroed at first. */
struct question_context {
	struct events *events;
	json_t *recent;	  /* the last acts, in brief */
	json_t *asked;	  /* the seqs of the acts that have had a question, as keys */
	int64_t last_ask; /* the seq of the last decision `ask` */
};

void question_context_free(struct question_context *context);

/* `left_ms` is how long it can wait. The caller owns *question. */
MUST_CHECK bool question_compose(struct question_context *context, const struct act *act,
				 size_t guard, const char *reason, int64_t left_ms,
				 json_t **question, struct error *err);
