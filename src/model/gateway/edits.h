/*
 * The broker gives the workload a call of the model's with other arguments.
 *
 * Runs in:  the broker.
 * Hostile:  the reply, the arguments, and the schemas of the workload's tools.
 * Promises: arguments are accepted only if the workload would read just those from its answer.
 */
#pragma once

#include "model/translate/translation.h"

/* A call in a reply, and the way by which it will reach the workload. All borrowed. */
struct edit_target {
	const struct part *call;	       /* in the provider's format */
	const struct wire *wire;	       /* that format */
	const struct translation *translation; /* empty if the workload speaks it too */
	const json_t *offered;		       /* the request's tools, as the record has them */
};

/* The parameters with which the workload offered the tool, or NULL. Borrowed. */
json_t *edits_schema(const struct edit_target *target);

MUST_CHECK bool edits_check(const struct edit_target *target, json_t *args, struct error *err);

/* `edits` maps the ids of calls to their new arguments. */
void edits_apply(struct model_reply *reply, const json_t *edits);
