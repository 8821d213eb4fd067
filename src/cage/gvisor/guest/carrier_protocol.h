/*
 * What the broker (../network.c) and the carrier in the guest (carrier.c) say to each other, one
 * message to a SOCK_SEQPACKET datagram.
 *
 *   broker -> carrier   CARRY_LISTEN for each port, perhaps CARRY_RESOLVE, and then CARRY_FLUSH
 *   carrier -> broker   CARRY_CONNECT; answered by the same, with a stream socket or without
 *   either way          CARRY_DATAGRAM: a look-up, and later its answer
 *   broker -> carrier   CARRY_FLUSH; answered by the same, after all that was waiting by then
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define CARRY_MAX_LINKS 1024 /* connections at once */
#define CARRY_MAX_DATAGRAM 4096

enum carry_kind {
	CARRY_LISTEN,	       /* on `address`, where 0 is every one; `id` says to share the port */
	CARRY_LISTEN_ON_NAMES, /* on each address that a look-up is answered with */
	CARRY_RESOLVE,
	CARRY_CONNECT,
	CARRY_DATAGRAM, /* `address` and `port` are the asker's */
	CARRY_FLUSH,
};

struct carry_message {
	uint32_t kind;
	uint32_t id;	  /* of a link or a flush */
	uint32_t address; /* IPv4, in the host's byte order */
	uint32_t port;
	uint8_t bytes[CARRY_MAX_DATAGRAM]; /* only a datagram's own are sent */
};

#define CARRY_HEAD_BYTES offsetof(struct carry_message, bytes)
