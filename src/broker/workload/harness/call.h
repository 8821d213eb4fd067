/*
 * One `call` of a harness, as an act: from its message to its answer.
 *
 * Hostile:  the message.
 * Promises: it goes through the pipeline like any other. The record has the start of what is large,
 *           and secrets are looked for in all that goes in or comes out.
 */
#pragma once

#include "broker/workload/harness/link.h"
#include "broker/workload/harness/tools.h"

struct harness_call {
	struct harness_call *next;
	struct harness_message *message;
	json_t *args;
	const char *cut_argument; /* that has only the start of the body; or NULL */
	struct act *act; /* NULL while it is being decided, and if the run ended before that */
	struct harness_io io;
};

/* Takes ownership of the message. */
NEVER_NULL struct harness_call *harness_call_new(struct harness_message *message);

/* Proposes and applies it, so the loop may turn. It may then be pending. */
void harness_call_start(struct harness_call *call, struct episode *episode);

/* From the loop too. */
void harness_call_cancel(struct harness_call *call);

/* Once it is not pending: settles it, sends its result unless the run has ended, and frees it. */
void harness_call_answer(struct harness_call *call, struct link *link);
