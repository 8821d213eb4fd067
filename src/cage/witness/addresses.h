/*
 * Where a process asks to be connected. Names are read from the queries themselves: we are the
 * jail's name server, and answer that no name exists.
 */
#pragma once

#include <netinet/in.h>

#include "cage/witness/state.h"

struct address {
	bool is_own;		     /* the jail's loopback */
	struct jail_port port;	     /* the address is known only if it is the jail's own */
	char text[INET6_ADDRSTRLEN]; /* only if it is not */
};

/* Reads a sockaddr. False unless it is one of the internet's. `sends` is false for `connect`. */
bool address_read(const void *bytes, size_t size, bool sends, struct address *to);

/*
 * Before its first look-up, even of localhost, Chromium connects a datagram socket to this address
 * to learn whether there is a route. No switch turns that off. Such a call sends nothing, and here
 * it fails, which leaves the socket with no peer to send to.
 */
bool address_is_route_test(const struct address *to);
bool program_tests_routes(const char *program);

/* Whether note_own_address has any use for a call to this port. */
bool own_address_matters(const struct witness *witness, struct jail_port to);
void note_own_address(struct witness *witness, struct origin origin, struct jail_sighting sighting,
		      struct jail_port to);

loop_fn look_at_lookups;
