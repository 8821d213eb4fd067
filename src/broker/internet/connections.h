/*
 * Accepts the jail's connections, and hands each to the helper.
 *
 * Hostile:      the connections.
 * Promises:     past the limit, a connection waits. One to an address that no name has is reset.
 * Not promised: the right act, when two connect to one host in the same instant.
 */
#pragma once

#include "broker/internet/state.h"

void connections_open(struct internet *internet);
void connections_close(struct internet *internet);

/* Takes some of those that are waiting, as far as there is room. False if more may be. */
bool connections_accept(struct internet *internet);

/* A process is about to connect or send there. */
void connections_note_caller(struct internet *internet, const struct jail_sighting *sighting,
			     struct jail_port to);

/* The helper has let go of it. */
void connections_release(struct internet *internet, struct connection *connection);
