/*
 * Acts that wait for a person, for the API.
 *
 * Hostile: the body of an answer, and all text in a question.
 */
#pragma once

#include "broker/guard/approval_desk.h"
#include "dashboard/request.h"

/*
 * What `pending --json` gives for the run. Each also has `shown` and `shownMeant`: its arguments as
 * pairs of texts, since a browser's JSON would round a long number.
 */
NEVER_NULL json_t *approvals_describe(const struct run_ref *run);

/* The body is {seq, decision, reason?}. The caller owns *answer. */
MUST_CHECK bool approvals_answer(const struct run_ref *run, json_t *body, json_t **answer,
				 struct error *err);
