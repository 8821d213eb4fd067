/*
 * What the broker and agent-cage-internet say to each other, and the limits that both keep.
 *
 * The broker accepts each connection of the jail, and hands it over as one datagram: a `struct
 * internet_handover`, with the connection and both ends of a fresh socket pair. All else is on a
 * channel (base/channel.h), by `type`:
 *
 *   helper -> broker  ready    once; the body is the authority's certificate, in PEM
 *                     request  connection, secure, method, target, headers, cut?; the body
 *                     closed   connection, reason?, cut?; the body is what no request held
 *   broker -> helper  answer   connection, status, headers as [name, value]; the body, or for HEAD
 *                              its length as `omitted`
 */
#pragma once

#include "base/units.h"

#define INTERNET_HELPER "agent-cage-internet"
#define INTERNET_CHANNEL_FD 3
#define INTERNET_HANDOVER_FD 4

#define INTERNET_CONNECTIONS_MAX 256
#define INTERNET_NAME_MAX 255
#define INTERNET_HEADERS_MAX (64 * KIB)
#define INTERNET_BODY_MAX (64 * MIB)
#define INTERNET_RESPONSE_MAX (256 * MIB)
/* Of bodies in both directions, over all connections. */
#define INTERNET_HELD_MAX (512 * MIB)
/* Kept of a connection's bytes that are no whole request. */
#define INTERNET_STRAY_MAX MIB

enum { HANDOVER_CLIENT, HANDOVER_NEAR, HANDOVER_FAR, HANDOVER_FDS };

struct internet_handover {
	uint32_t connection; /* below INTERNET_CONNECTIONS_MAX */
	char host[INTERNET_NAME_MAX + 1];
};
