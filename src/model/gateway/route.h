/*
 * What a request to the gateway asks for, by its method and path.
 *
 * Runs in:  the broker.
 * Hostile:  the head of the request. A model's name in a path is never used.
 */
#pragma once

#include "model/gateway/codes.h"
#include "model/wire/wire.h"

enum route_kind { ROUTE_CALL, ROUTE_COUNT, ROUTE_MODELS, ROUTE_MODEL };

struct route {
	enum route_kind kind;
	const struct wire *wire; /* for a path that is refused, a guess; never NULL */
	bool streams;		 /* the path asks for a stream */
};

/* `head` is as protocol.h has it. Fails with GATEWAY_PATH, and sets `out` even then. */
MUST_CHECK bool route_find(const json_t *head, struct route *out, struct error *err);
