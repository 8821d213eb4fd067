/* Where Gemini has two ways to say one thing: names in either case, and two kinds of schema. */
#include <ctype.h>
#include <string.h>

#include "model/wire/gemini/format.h"
#include "model/wire/members.h"

static char *in_camel_case(const char *name)
{
	struct buffer camel = { 0 };

	for (const char *at = name; *at; at++) {
		bool joins = at > name && *at == '_' && islower((unsigned char)at[1]);

		buffer_add_char(&camel, (char)(joins ? toupper(*++at) : *at));
	}
	return buffer_take(&camel);
}

static void rename_members(json_t *object)
{
	const char *name;
	json_t *value;
	void *next;

	json_object_foreach_safe (object, next, name, value) {
		OWNED(str) char *camel = strchr(name, '_') ? in_camel_case(name) : NULL;

		if (camel && !json_object_get(object, camel)) {
			json_put(object, camel, json_incref(value));
			(void)json_object_del(object, name);
		}
	}
}

static bool holds_callers_names(const char *name)
{
	return string_is(name, "args") || string_is(name, "response") ||
	       string_is(name, "parameters") || string_is(name, "labels") ||
	       string_is(name, "partMetadata") || string_is(name, "schema") ||
	       string_ends(name, "Schema");
}

void gemini_respell(json_t *value)
{
	const char *name;
	json_t *inner;

	rename_members(value);
	json_object_foreach (value, name, inner)
		if (!holds_callers_names(name))
			gemini_respell(inner);
	for (size_t i = 0; i < json_array_size(value); i++)
		gemini_respell(json_array_get(value, i));
}

/* ---- Schemas ---- */

static void read_type(json_t *schema)
{
	OWNED(json) json_t *nullable = member_take(schema, "nullable");
	OWNED(str) char *type = string_copy(json_get_text_or(schema, "type", ""));

	for (char *at = type; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (string_is(type, "type_unspecified"))
		(void)json_object_del(schema, "type");
	else if (*type && json_is_true(nullable) && !string_is(type, "null"))
		json_put(schema, "type", json_pack("[o, s]", json_from_text(type), "null"));
	else if (*type)
		json_set_text(schema, "type", type);
}

/* Protocol buffers write a 64-bit number as text. */
static void read_bounds(json_t *schema)
{
	static const char *const bounds[] = { "minItems",  "maxItems",	    "minLength",
					      "maxLength", "minProperties", "maxProperties" };

	for (size_t i = 0; i < COUNT_OF(bounds); i++) {
		const char *text = json_get_text_or(schema, bounds[i], "");

		if (*text && !text[strspn(text, "0123456789")])
			json_set_integer(schema, bounds[i], strtoll(text, NULL, 10));
	}
}

/* The same list or object, with each of its values read as a schema. */
static json_t *read_each(json_t *schemas)
{
	json_t *read = json_copy(schemas), *schema;
	const char *name;

	json_object_foreach (schemas, name, schema)
		json_put(read, name, gemini_schema_read(schema));
	for (size_t i = 0; i < json_array_size(schemas); i++)
		(void)json_array_set_new(read, i, gemini_schema_read(json_array_get(schemas, i)));
	return read;
}

json_t *gemini_schema_read(json_t *schema)
{
	if (!json_is_object(schema))
		return json_incref(schema);

	json_t *read = members_copy(schema);

	rename_members(read);
	read_type(read);
	read_bounds(read);
	(void)json_object_del(read, "propertyOrdering");
	json_put(read, "items", gemini_schema_read(json_object_get(read, "items")));
	json_put(read, "properties", read_each(json_object_get(read, "properties")));
	json_put(read, "anyOf", read_each(json_object_get(read, "anyOf")));
	return read;
}
