#include "model/wire/values.h"

#include "model/codes.h"

size_t values_in_text(const char *text, size_t size)
{
	size_t count = 0;

	for (size_t i = 0; i < size; i++)
		count += text[i] == ',' || text[i] == '[' || text[i] == '{';
	return count;
}

size_t values_in_json(json_t *value)
{
	size_t count = values_in_text(json_string_value(value), json_string_length(value));
	const char *key;
	json_t *inner;

	for (size_t i = 0; (inner = json_array_get(value, i)); i++)
		count += 1 + values_in_json(inner);
	json_object_foreach (value, key, inner)
		count += 1 + values_in_json(inner);
	return count;
}

bool values_check(size_t count, struct error *err)
{
	return count <= REPLY_VALUES_MAX ||
	       error_set(err, ERR_MODEL_REPLY_TOO_LARGE, "the reply has more than %d values",
			 REPLY_VALUES_MAX);
}

bool values_check_calls(size_t count, struct error *err)
{
	return count <= REPLY_CALLS_MAX ||
	       error_set(err, ERR_MODEL_REPLY_TOO_LARGE, "the reply has more than %d tool calls",
			 REPLY_CALLS_MAX);
}
