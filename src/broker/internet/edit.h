/*
 * A guard's edit of a request.
 *
 * Hostile:  the edit.
 * Promises: the request stays one to the same host and port, and gains no line break in its head.
 *           An address or a body that the edit leaves as the guard saw it keeps its exact bytes.
 */
#pragma once

#include "broker/internet/exchange.h"

/* `seen` is the `args` that the guard was given. A failure changes nothing. */
MUST_CHECK bool request_edit(struct exchange *exchange, const json_t *seen, json_t *args,
			     struct error *err);
