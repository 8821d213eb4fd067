/*
 * One client of an episode's tools: a pair of descriptors that carry lines.
 *
 * Runs in:  the broker.
 * Hostile:  all that the client sends, and when it reads.
 * Promises: the loop only moves bytes; acts start and settle in `peer_serve`, one at a time.
 *           Nothing blocks, and a client that does not read is not read from.
 *
 * Each line is an MCP message. From inside a jail, a line may instead be "act TOOL JSON", which is
 * answered with "ok" or "failed", a newline and the output, and then the end of the stream.
 */
#pragma once

#include "broker/act/pipeline.h"

#define PEER_LINE_MAX (ACT_SIZE_LIMIT + MIB)
#define PEER_VALUES_MAX 500000 /* in one line */

struct peer;

/* Borrows the descriptors, which may be the same one, and may block. */
NEVER_NULL struct peer *peer_open(struct episode *episode, int in, int out);
/* Only once the peer is over, or the jail is dead. Settles an act that was cut short. */
void peer_close(struct peer *peer);

static inline void drop_peer(struct peer **peer)
{
	peer_close(*peer);
}

/*
 * Starts on a line if a whole one has come, and answers one whose act is over. Says whether it did
 * either. Not from a callback.
 */
bool peer_serve(struct peer *peer);

/* Whether it has started on a line, and not yet answered. */
bool peer_is_serving(const struct peer *peer);
/* Whether the client has called `finish`. */
bool peer_has_finished(const struct peer *peer);
/* Whether there is nothing more to read from it, or to send to it. */
bool peer_is_over(const struct peer *peer);
