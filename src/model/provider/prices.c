#include "model/provider/prices.h"

#include <string.h>

/* What Anthropic and OpenAI charge for a write to the cache, in times the price of input. */
#define WRITE_FACTOR 1.25

static const struct {
	const char *member;
	double factor;
} long_writes[] = { { "\"ttl\":\"1h\"", 2 }, { "\"ttl\":\"12h\"", 2.5 } };

static double get_number(const json_t *object, const char *key, double fallback)
{
	const json_t *value = json_object_get(object, key);

	return json_is_number(value) ? json_number_value(value) : fallback;
}

struct model_prices prices_read(const json_t *given)
{
	double input = get_number(given, "input", 0);

	return (struct model_prices){
		.input = input,
		.output = get_number(given, "output", 0),
		.cached_input = get_number(given, "cachedInput", input),
		.cache_write = get_number(given, "cacheWrite", input * WRITE_FACTOR),
	};
}

/* We write every body ourselves, so a member has only this one spelling. */
struct model_prices prices_for_request(struct model_prices usual, const char *body, size_t size)
{
	for (size_t i = 0; i < COUNT_OF(long_writes); i++) {
		double price = usual.input * long_writes[i].factor;

		if (price > usual.cache_write &&
		    memmem(body, size, long_writes[i].member, strlen(long_writes[i].member)))
			usual.cache_write = price;
	}
	return usual;
}

double prices_cost(const struct model_prices *prices, const struct reply_usage *usage)
{
	int64_t plain = usage->input - usage->cached - usage->cache_write;

	return ((double)plain * prices->input + (double)usage->output * prices->output +
		(double)usage->cached * prices->cached_input +
		(double)usage->cache_write * prices->cache_write) /
	       1e6;
}
