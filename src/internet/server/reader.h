/*
 * The HTTP reader: turns requests into messages for the broker, and its answers into responses.
 *
 * Trusts:   the broker, which decides on every request.
 * Hostile:  every connection.
 * Promises: its memory is bounded. Of a body past the limit, the start still reaches the broker.
 */
#pragma once

#include "base/channel.h"
#include "internet/protocol.h"

MUST_CHECK bool reader_start(struct loop *loop, struct channel *broker);

/* Takes ownership of the descriptors. */
void reader_add(const struct internet_handover *handover, const int fds[HANDOVER_FDS]);

void reader_answer(const json_t *head, const char *body, size_t length);
