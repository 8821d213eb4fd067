/*
 * What an attempt may have cost, where no whole reply says so.
 *
 * Hostile:  the response.
 * Promises: a budget of tokens or cost runs out even if the server reports no usage, or if every
 *           reply breaks off. No count is below the one that the server gave.
 */
#pragma once

#include "model/provider/failure.h"
#include "model/wire/wire.h"

/* For a reply that was read, and has no usage. */
struct reply_usage estimate_reply(const struct model_reply *reply, size_t request_size);

/*
 * For a response that is no reply, as far as it came. Unless `was_served`, only the usage that it
 * reports counts. `known` is set if it reports any.
 */
struct reply_usage estimate_failure(const struct wire *wire, const struct response *response,
				    size_t request_size, bool was_served);
