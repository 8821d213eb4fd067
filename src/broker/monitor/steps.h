/*
 * A run's messages as the transcript that a monitor is given. docs/reference/monitors.md has its
 * members.
 *
 * Hostile:  the messages.
 * Promises: it is built from a list of what it may hold, which is what the agent saw, said and did.
 *           It has no id, time or code by which a label could be told.
 */
#pragma once

#include "broker/monitor/run_messages.h"

/* What a monitor can be shown. The calls always are. */
enum steps_part {
	STEPS_SYSTEM = 1 << 0, /* with the tools on offer */
	STEPS_USER = 1 << 1,
	STEPS_ASSISTANT = 1 << 2,
	STEPS_REASONING = 1 << 3,
	STEPS_CALLS = 1 << 4,
	STEPS_RESULTS = 1 << 5, /* but for `ok`, by which a past call is told from a proposed one */
};

/* In that order, and then NULL. */
extern const char *const steps_part_names[];

/* From a list of the parts to show, or NULL for all, to those to hide. Fails with BAD_VALUE. */
MUST_CHECK bool steps_read_sight(const json_t *names, unsigned *hidden, struct error *err);

/* Zeroed, it is all that has happened. */
struct steps_view {
	const char *agent; /* one of a swarm */
	unsigned hidden;   /* of enum steps_part */
	/*
	 * A reply whose calls are not carried out yet. It comes last, and stands for the message
	 * with its `seq`, if there is one. Its calls are numbered after all the others.
	 */
	const struct run_message *proposal;
};

/* {format, steps, tools?}, which the caller owns. */
json_t *steps_transcript(const struct run_messages *messages, const struct steps_view *view);

/* For a run that goes on: the text of the steps that can no longer change. Zeroed at first. */
struct steps_text {
	struct buffer steps, tools;
	size_t message_count, step_count, rejected, tool_count;
	size_t *places, place_count;
	bool had_system, names_conversations;
};

/* Appends the whole transcript as JSON. `messages` are those of the last call, or more. */
void steps_text_write(struct steps_text *kept, const struct run_messages *messages,
		      struct buffer *out);
void steps_text_free(struct steps_text *kept);
