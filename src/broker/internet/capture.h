/*
 * What a relayed connection has carried: kept, searched, and recorded as `connection` events.
 *
 * Hostile:  the bytes, in both directions.
 * Promises: bounded memory. A connection that carries much is recorded in parts.
 */
#pragma once

#include "broker/internet/state.h"

struct capture {
	struct internet *internet;
	struct destination to;
	const char *service;

	bool is_setup; /* the world's set-up made the connection */
	struct buffer sent, received;
	struct buffer window;	   /* the end of all that was sent */
	struct secret_set secrets; /* found so far in `sent` */
};

/* Call it before the bytes are passed on. It may halt the episode. */
void capture_sent(struct capture *capture, const char *bytes, size_t size);
void capture_received(struct capture *capture, const char *bytes, size_t size);

/* Whether what is kept must be recorded before more is added. */
bool capture_is_due(const struct capture *capture);

/*
 * Searches what was sent for packed secrets, which turns the loop, and then records and forgets it.
 * If the loop is stopped, this does nothing and returns false, unless it is the `last_chance`.
 */
bool capture_record(struct capture *capture, bool goes_on, bool last_chance);
