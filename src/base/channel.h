/*
 * Framed messages between two of our processes, over a stream socket, driven by the loop.
 *
 * A message is a JSON object and any bytes: two 32-bit lengths, then the two parts.
 * Hostile:  the peer. An oversized or malformed frame closes the channel before it is allocated.
 * Promises: sending never blocks.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"

struct channel;

struct channel_hooks {
	/* Borrows its arguments. No further message of this channel arrives until it returns. */
	void (*message)(void *context, json_t *head, const char *body, size_t length);
	/* The peer has gone or broken the framing. Called once; the owner still closes the channel.
	 */
	void (*closed)(void *context);
	void *context;
	size_t max_bytes; /* of one incoming message */
};

/* Takes ownership of `fd`. */
NEVER_NULL struct channel *channel_open(struct loop *loop, int fd, struct channel_hooks hooks);
/* Safe inside a hook, and with NULL. What is still queued is lost. */
void channel_close(struct channel *channel);

/* Takes ownership of `head`. Once the peer has gone, messages are dropped. */
void channel_send(struct channel *channel, json_t *head, const void *body, size_t length);
/* The same, for a body that may start as the last one sent this way did: that is not sent again. */
void channel_send_changes(struct channel *channel, json_t *head, const char *body, size_t length);

size_t channel_queued_bytes(const struct channel *channel);
