/*
 * Carries one connection of the jail to the HTTP reader, and takes off its TLS if it has any.
 * libmicrohttpd could do the TLS itself, but would then keep to itself what it cannot parse, such
 * as a file that is piped to the port.
 *
 * Hostile:  the client.
 * Promises: its memory is bounded.
 */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"
#include "internet/protocol.h"

struct tunnel;

/* What is left of a connection once it is over. Borrowed. */
struct tunnel_end {
	uint32_t connection;
	const char *reason;	    /* why it was of no use; NULL if it was */
	const struct buffer *stray; /* what came after the last whole request */
	bool cut;		    /* there was more of that */
};

/* Takes ownership of `client` and of `reader`, which leads to the HTTP reader. It frees itself. */
NEVER_NULL struct tunnel *tunnel_open(struct loop *loop, const struct internet_handover *handover,
				      int client, int reader,
				      void (*on_end)(const struct tunnel_end *end));

bool tunnel_is_secure(const struct tunnel *tunnel);

/* The oldest `size` bytes were a request. With SIZE_MAX, all that has come so far was. */
void tunnel_forget(struct tunnel *tunnel, size_t size);
