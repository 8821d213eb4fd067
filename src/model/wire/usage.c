#include "model/wire/usage.h"

#define TOKENS_MAX 1000000000

int64_t usage_count(const json_t *usage, const char *key)
{
	double count = json_number_value(json_object_get(usage, key));

	return count >= 0 && count <= TOKENS_MAX ? (int64_t)count : 0;
}

struct reply_usage usage_read(const json_t *usage, const char *input_key, const char *output_key,
			      const char *details_key)
{
	const json_t *details = details_key ? json_object_get(usage, details_key) : NULL;
	struct reply_usage read = {
		.input = usage_count(usage, input_key),
		.output = usage_count(usage, output_key),
		.cached = usage_count(details, "cached_tokens"),
		.cache_write = usage_count(details, "cache_write_tokens"),
	};
	int64_t total = usage_count(usage, "total_tokens");

	/* Some servers count reasoning only in the total. */
	if (total > read.input + read.output)
		read.output = total - read.input;
	if (read.cached + read.cache_write > read.input)
		read.cached = read.cache_write = 0;
	read.known = read.input + read.output > 0;
	return read;
}
