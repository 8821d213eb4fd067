#include "model/provider/estimate.h"

#include <ctype.h>

#include "model/wire/stream.h"
#include "model/wire/values.h"

#define BYTES_PER_TOKEN 4

static int64_t tokens_in(const json_t *value)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, value);
	return (int64_t)(text.length / BYTES_PER_TOKEN);
}

struct reply_usage estimate_reply(const struct model_reply *reply, size_t request_size)
{
	return (struct reply_usage){ .input = (int64_t)(request_size / BYTES_PER_TOKEN),
				     .output = tokens_in(reply->raw) };
}

/* A body that was cut, as at the limit of its size, is not worth parsing a second time. */
static bool ends_as_object(const struct response *response)
{
	size_t size = response->size;

	while (size > 0 && isspace((unsigned char)response->body[size - 1]))
		size--;
	return size > 0 && response->body[size - 1] == '}';
}

/* The caller owns it. NULL if nothing can be made of the body. */
static json_t *salvage(const struct wire *wire, const struct response *response, int64_t *tokens)
{
	json_t *whole = NULL;
	struct error ignored;
	size_t events = 0;

	*tokens = (int64_t)(response->size / BYTES_PER_TOKEN);
	if (!stream_detect(response->body, response->size)) {
		bool parsed =
			ends_as_object(response) &&
			values_check(values_in_text(response->body, response->size), &ignored) &&
			json_parse_foreign(response->body, response->size, &whole, &ignored);

		return parsed ? whole : NULL;
	}
	/* Most of a stream's bytes are framing, but an event stands for a token at least. */
	whole = stream_salvage(wire, response->body, response->size, &events);
	if (whole)
		*tokens = tokens_in(whole);
	if (*tokens < (int64_t)events)
		*tokens = (int64_t)events;
	return whole;
}

struct reply_usage estimate_failure(const struct wire *wire, const struct response *response,
				    size_t request_size, bool was_served)
{
	OWNED(reply) struct model_reply part = { 0 };
	struct error ignored;
	int64_t said;
	OWNED(json) json_t *whole = salvage(wire, response, &said);

	if (json_is_object(whole) && values_check(values_in_json(whole), &ignored))
		(void)!wire->read_reply(whole, &part, &ignored);
	if (!was_served)
		return part.usage;
	if (part.usage.input == 0)
		part.usage.input = (int64_t)(request_size / BYTES_PER_TOKEN);
	/* A stream may give its usage at the start, before it has said anything. */
	if (part.usage.output < said)
		part.usage.output = said;
	return part.usage;
}
