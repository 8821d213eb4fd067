/*
 * Answers a request to count tokens with an estimate of our own.
 *
 * Runs in:  the broker.
 * Hostile:  the body.
 * Promises: nothing is sent anywhere. A body that could not be relayed is refused here too.
 */
#pragma once

#include "model/gateway/allow_list.h"
#include "model/gateway/answer.h"

/* `wire` is one that counts. Fails as allow_list.h says. */
MUST_CHECK bool count_answer(const struct wire *wire, const struct allowance *allowance,
			     const char *body, size_t size, struct answer *out, struct error *err);
