/*
 * The messages that a harness sends (docs/reference/harness.md), and the reader that cuts a stream
 * into them. Each is a line of JSON, and then `size` bytes of body.
 *
 * Hostile:  every byte.
 * Promises: a message that comes out has only the members of its `op`, each of its type and within
 *           its bounds. The reader holds at most one line and one body.
 */
#pragma once

#include "base/json.h"
#include "base/units.h"
#include "broker/workload/harness/codes.h"

#define HARNESS_PROTOCOL 1
#define HARNESS_LINE_MAX (9 * MIB)
#define HARNESS_VALUES_MAX 500000    /* in one line */
#define HARNESS_BODY_MAX (256 * MIB) /* also of each stream of a result */

enum harness_op { OP_START, OP_TOOLS, OP_CALL, OP_CANCEL, OP_END };

struct harness_message {
	struct harness_message *next; /* for whoever queues it */
	enum harness_op op;
	json_t *members;
	struct buffer body;
	size_t bytes; /* of its line and its body */
	bool cancelled;
};

/* Accepts NULL. */
void harness_message_free(struct harness_message *message);

static inline void drop_harness_message(struct harness_message **message)
{
	harness_message_free(*message);
}

/* A zeroed one is at the start of a stream. */
struct harness_reader {
	struct buffer line;
	struct harness_message *message; /* whose body is still coming */
};

void harness_reader_free(struct harness_reader *reader);

/*
 * Takes bytes off the front of the input, until that is empty or a message is whole. *message is
 * then the caller's, or NULL. After BAD_MESSAGE the stream cannot be read on.
 */
MUST_CHECK bool harness_read(struct harness_reader *reader, const char **bytes, size_t *size,
			     struct harness_message **message, struct error *err);
