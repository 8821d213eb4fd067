/*
 * The broker's side of a guest's network. The guest's loopback is in its own kernel, so the jail's
 * listeners and its resolver are Unix sockets here, which only the broker can reach. For each
 * connection in the guest, the broker connects to the listener and hands its end to the carrier.
 *
 * Hostile:  every message from the guest, and all bytes on a socket that it was given.
 * Promises: the guest gets sockets only to the listeners that the spec names. A carrier that dies,
 * or breaks the protocol, ends the jail.
 */
#pragma once

#include "cage/handle.h"

/*
 * Gives the carrier's end of its socket, with its orders queued. Call it before the guest starts.
 * Fails with JAIL_SETUP_FAILED.
 */
MUST_CHECK bool network_open(struct jail *jail, const struct jail_spec *spec, int *carrier,
			     struct error *err);

/*
 * Puts our sockets in the jail's slots, and begins to serve. Call it once the outer jail stands and
 * before the guest has its set-up, since each listener has a name in the jail's /tmp for an
 * instant. Fails with JAIL_SETUP_FAILED.
 */
MUST_CHECK bool network_start(struct jail *jail, struct error *err);

/* Of a connection that was just accepted on one of the spec's ports. */
struct jail_port network_destination(int client);

/* Accepts NULL. */
void network_free(struct network *network);
