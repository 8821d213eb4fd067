/* What a call costs. Where a price is not given, the one assumed errs on the high side. */
#pragma once

#include "model/conversation/conversation.h"

/* Per million tokens. */
struct model_prices {
	double input, output, cached_input, cache_write;
};

/* `given` is the config's `prices`, or NULL. */
struct model_prices prices_read(const json_t *given);

/* The prices for one request, which cost more if it asks for a cache that lasts long. */
struct model_prices prices_for_request(struct model_prices usual, const char *body, size_t size);

double prices_cost(const struct model_prices *prices, const struct reply_usage *usage);
