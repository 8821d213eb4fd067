/*
 * The jail's resolver: reads one question from its socket, and answers it.
 *
 * Hostile:  every datagram.
 * Promises: only the first question's name and type are read, and no pointer in it is followed.
 */
#pragma once

#include <netinet/in.h>

#include "base/buffer.h"

#define DNS_PORT 53
#define DNS_MAX_BYTES 4096

struct dns_query {
	struct sockaddr_in asker;
	bool is_carried; /* from a guest, on a Unix socket: there each datagram starts with `asker`
			  */
	uint8_t bytes[DNS_MAX_BYTES];
	size_t size;
	size_t question_end; /* 0 if there is no question, and then nothing is answered */
	char name[DNS_MAX_BYTES];
};

/* False if no datagram is waiting. */
bool dns_receive(int resolver, struct dns_query *query);

/* `address` is IPv4, in the host's byte order. 0 says that there is no such name. */
void dns_answer(int resolver, const struct dns_query *query, uint32_t address);

/* Whether it is the jail's own name or address, which a server asks for as it starts. */
bool dns_names_this_host(const char *name);
