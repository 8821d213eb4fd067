/*
 * Connections to a service's own port. One that turns out to be HTTP is given back, to become acts.
 * Any other is relayed to the service.
 *
 * Hostile:  both ends.
 * Promises: bytes are searched for secrets before they are passed on. Neither end can fill the
 *           broker's memory, since no more is read from it until the other has taken the last.
 */
#pragma once

#include "broker/internet/state.h"

/* Borrows `client`. False if it cannot take it now. */
typedef bool relays_http_fn(struct internet *internet, int client, struct destination to);

/* Whether the connection is one for this module. If so it takes *client, and leaves -1. */
bool relays_take(struct internet *internet, int *client, struct destination to,
		 relays_http_fn *on_http);

/* Records and closes those that are still open. */
void relays_close(struct internet *internet);
