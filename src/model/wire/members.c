#include "model/wire/members.h"

#include <string.h>

void add_whole_string(struct buffer *out, const json_t *value)
{
	if (json_is_string(value))
		buffer_add(out, json_string_value(value), json_string_length(value));
}

bool has_type(const json_t *object, const char *type)
{
	const json_t *sent = json_object_get(object, "type");

	return string_is(json_string_value(sent), type) && json_string_length(sent) == strlen(type);
}

json_t *members_copy(json_t *object)
{
	return json_is_object(object) ? json_copy(object) : json_object();
}

json_t *member_take(json_t *rest, const char *key)
{
	json_t *value = json_incref(json_object_get(rest, key));

	(void)json_object_del(rest, key);
	return value;
}

json_t *member_take_string(json_t *rest, const char *key)
{
	return json_is_string(json_object_get(rest, key)) ? member_take(rest, key) : NULL;
}

char *member_take_name(json_t *rest, const char *key)
{
	const json_t *sent = json_object_get(rest, key);
	OWNED(json)
	json_t *name = json_from_bytes(json_string_value(sent), json_string_length(sent));

	if (json_string_length(name) > 0 && json_equal(name, sent))
		(void)json_object_del(rest, key);
	return string_copy(json_string_value(name));
}

void member_put_name(json_t *object, const char *key, const char *name)
{
	if (name && *name && json_string_length(json_object_get(object, key)) == 0)
		json_set_text(object, key, name);
}

void members_fill(json_t *object, json_t *defaults)
{
	const char *key;
	json_t *value;

	json_object_foreach (defaults, key, value)
		if (!json_object_get(object, key) || json_is_null(json_object_get(object, key)))
			json_put(object, key, json_incref(value));
	json_decref(defaults);
}

json_t *member_object(json_t *object, const char *key)
{
	if (!json_is_object(json_object_get(object, key)))
		json_put(object, key, json_object());
	return json_object_get(object, key);
}

json_t *member_list(json_t *object, const char *key)
{
	if (json_array_size(json_object_get(object, key)) == 0)
		json_put(object, key, json_array());
	return json_object_get(object, key);
}

json_t *member_unshare(json_t *object, const char *key)
{
	if (!json_is_object(json_object_get(object, key)))
		return NULL;
	json_put(object, key, json_copy(json_object_get(object, key)));
	return json_object_get(object, key);
}
