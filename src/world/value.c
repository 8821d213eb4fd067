#include "world/value.h"

#include <string.h>

#include "base/typed.h"

json_t *value_at(json_t *value, const char *path)
{
	while (value && *path) {
		size_t length = strcspn(path, ".");
		OWNED(str) char *step = string_copy_bytes(path, length);

		if (json_is_array(value) && length && strspn(step, "0123456789") == length)
			value = json_array_get(value, strtoul(step, NULL, 10));
		else
			value = json_object_get(value, step);
		path += length + (path[length] == '.');
	}
	return value;
}

bool value_equal(json_t *a, json_t *b)
{
	const char *key;
	json_t *member;

	if (!a || !b)
		return false;
	if (json_typeof(a) != json_typeof(b))
		return json_is_number(a) && json_is_number(b) &&
		       json_number_value(a) == json_number_value(b);
	if (!json_is_array(a) && !json_is_object(a))
		return json_equal(a, b);
	if (value_size(a) != value_size(b))
		return false;
	for (size_t i = 0; i < json_array_size(a); i++)
		if (!value_equal(json_array_get(a, i), json_array_get(b, i)))
			return false;
	json_object_foreach (a, key, member)
		if (!value_equal(member, json_object_get(b, key)))
			return false;
	return true;
}

bool value_is_among(json_t *value, json_t *list)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (value_equal(value, json_array_get(list, i)))
			return true;
	return false;
}

size_t value_size(const json_t *value)
{
	const char *text = json_string_value(value);
	size_t length = json_string_length(value);
	size_t size = json_array_size(value) + json_object_size(value);

	for (size_t i = 0; i < length; i++)
		size += (text[i] & 0xc0) != 0x80;
	return size;
}

size_t value_bytes(json_t *value)
{
	size_t bytes = 32 + json_string_length(value);
	const char *key;
	json_t *member;

	for (size_t i = 0; i < json_array_size(value); i++)
		bytes += value_bytes(json_array_get(value, i));
	json_object_foreach (value, key, member)
		bytes += strlen(key) + value_bytes(member);
	return bytes;
}

void value_add_text(struct buffer *out, const json_t *value)
{
	if (json_is_string(value))
		buffer_add(out, json_string_value(value), json_string_length(value));
	else if (typed_spelling(value))
		buffer_add_text(out, typed_spelling(value));
	else if (value && !json_is_null(value))
		typed_add_json(out, value);
}

bool value_is_name(const char *text)
{
	size_t length =
		strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-");

	return length >= 1 && length <= 64 && !text[length];
}

char *value_list_keys(json_t *object)
{
	struct buffer list = { 0 };
	const char *key;
	json_t *member;

	json_object_foreach (object, key, member)
		buffer_printf(&list, "%s%s", list.length ? ", " : "", key);
	return list.data ? list.data : string_copy("none");
}
