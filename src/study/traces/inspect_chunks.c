#include "study/traces/inspect_chunks.h"

#include <string.h>

#include "study/traces/codes.h"
#include "study/traces/source.h"

#define REFERENCE "attachment://"
#define VALUE_BYTES (SOURCE_SIZE_MAX / SOURCE_VALUES_MAX) /* so that one limit stands for both */

struct expansion {
	json_t *attachments; /* by their number, as text */
	size_t bytes;
};

static json_t *content_of(const json_t *chunks, const char *name)
{
	for (size_t i = 0; i < json_array_size(chunks); i++)
		if (string_is(json_get_text(json_array_get(chunks, i), "name"), name))
			return json_object_get(json_array_get(chunks, i), "content");
	return NULL;
}

/* The items of the list `name` by their number, as text. A chunk is named for its first item. */
static json_t *number_items(const json_t *chunks, const char *name)
{
	json_t *items = json_object();

	for (size_t i = 0; i < json_array_size(chunks); i++) {
		const char *member = json_get_text_or(json_array_get(chunks, i), "name", "");
		const json_t *content = json_object_get(json_array_get(chunks, i), "content");

		if (!string_starts(member, name))
			continue;
		for (size_t j = 0; j < json_array_size(content); j++) {
			OWNED(str)
			char *key = string_format("%llu",
						  strtoull(member + strlen(name), NULL, 10) + j);

			json_put(items, key, json_incref(json_array_get(content, j)));
		}
	}
	return items;
}

/* A copy with each reference replaced. It is cut short once it is too large. */
static json_t *expand(struct expansion *expansion, json_t *value)
{
	const char *text = json_string_value(value), *key;
	json_t *copy, *inner;

	if (text && string_starts(text, REFERENCE)) {
		inner = json_object_get(expansion->attachments, text + strlen(REFERENCE));
		value = json_is_string(inner) ? inner : value;
	}
	expansion->bytes += VALUE_BYTES + json_string_length(value);
	if (expansion->bytes > SOURCE_SIZE_MAX || (!json_is_array(value) && !json_is_object(value)))
		return json_incref(value);
	copy = json_is_array(value) ? json_array() : json_object();
	for (size_t i = 0; i < json_array_size(value); i++)
		json_push(copy, expand(expansion, json_array_get(value, i)));
	json_object_foreach (value, key, inner) {
		expansion->bytes += strlen(key);
		json_put(copy, key, expand(expansion, inner));
	}
	return copy;
}

/* `range` is [first, end]. */
static bool add_range(struct expansion *expansion, const json_t *pool, const json_t *range,
		      json_t *messages, struct error *err)
{
	json_int_t end = json_integer_value(json_array_get(range, 1));

	for (json_int_t at = json_integer_value(json_array_get(range, 0)); at < end; at++) {
		OWNED(str) char *key = string_format("%" JSON_INTEGER_FORMAT, at);
		json_t *message = json_object_get(pool, key);

		if (!message)
			return error_set(err, ERR_BAD_TRACE, "no chunk holds its message %s", key);
		json_push(messages, expand(expansion, message));
		if (expansion->bytes > SOURCE_SIZE_MAX)
			return error_set(err, ERR_TOO_LARGE, "its messages expand to more than %s",
					 units_format_size(SOURCE_SIZE_MAX).text);
	}
	return true;
}

bool inspect_chunks_join(const json_t *chunks, json_t **sample, struct error *err)
{
	OWNED(json) json_t *pool = number_items(chunks, "messages/"), *messages = json_array();
	OWNED(json) json_t *attachments = number_items(chunks, "attachments/");
	struct expansion expansion = { attachments };
	json_t *shell = content_of(chunks, "sample.json");
	const json_t *ranges = json_object_get(shell, "message_refs");

	if (!json_is_array(ranges))
		return error_set(err, ERR_BAD_TRACE, "its chunks lie apart from its sample.json");
	for (size_t i = 0; i < json_array_size(ranges); i++)
		if (!add_range(&expansion, pool, json_array_get(ranges, i), messages, err))
			return false;
	*sample = json_copy(shell);
	json_put(*sample, "messages", MOVE(messages, NULL));
	json_put(*sample, "metadata", json_incref(content_of(chunks, "metadata.json")));
	return true;
}
