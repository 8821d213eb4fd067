/*
 * Our standard input and output, as the link to a harness.
 *
 * Runs in:  the broker.
 * Hostile:  all that the harness sends, and when it reads.
 * Promises: while the loop turns, nothing blocks. A harness that sends faster than it is served, or
 *           does not read, is not read from.
 */
#pragma once

#include "base/loop.h"
#include "broker/workload/harness/message.h"

struct link_handler {
	/* From the loop, as a message comes. True has it queued, and false has it freed. */
	bool (*on_message)(void *context, const struct harness_message *message);
	/* Once, when no more can come. `fault` is NULL at the end of the input. */
	void (*on_closed)(void *context, const struct error *fault);
	void *context;
};

struct link;

/* Waits for the first message, which must be `start`, and reads no byte beyond it. */
MUST_CHECK bool link_read_start(struct harness_message **start, struct error *err);

NEVER_NULL struct link *link_open(struct loop *loop, struct link_handler handler);
/* Sends what is left, unless the harness reads nothing for ten seconds. Accepts NULL. */
void link_close(struct link *link);

/* The messages that wait, oldest first. */
struct harness_message *link_queue(const struct link *link);
/* The oldest, now the caller's. NULL if there is none, or too much is still to be sent. */
struct harness_message *link_take(struct link *link);
void link_stop_reading(struct link *link);

/* Takes ownership of `members`, and adds the `size` of `body`, if there is one. */
void link_send(struct link *link, json_t *members, const struct buffer *body);
