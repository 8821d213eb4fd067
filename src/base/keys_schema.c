/* The JSON Schema of a table of keys. */
#include <string.h>

#include "base/keys.h"

/* The tables being expanded, innermost first, so that one that holds itself becomes a $ref. */
struct ancestor {
	const struct key *table;
	const char *pointer;
	const struct ancestor *outer;
};

static const char *const type_names[][4] = {
	[KEY_TEXT] = { "string" },
	[KEY_SCALAR] = { "string", "number", "boolean" },
	[KEY_BOOL] = { "boolean" },
	[KEY_INTEGER] = { "integer" },
	[KEY_NUMBER] = { "number" },
	[KEY_DURATION] = { "string", "number" },
	[KEY_SIZE] = { "string", "integer" },
	[KEY_OBJECT] = { "object", "null" },
	[KEY_LIST] = { "array", "null" },
	[KEY_MAP] = { "object", "null" },
	[KEY_INCLUDE] = { NULL },
};

static json_t *text_list(const char *const *texts)
{
	json_t *list = json_array();

	for (; *texts; texts++)
		json_push(list, json_from_text(*texts));
	return list;
}

static json_t *describe(const struct key *key, const char *pointer, const struct ancestor *outer);

static json_t *describe_at(const struct key *key, const struct ancestor *self, const char *step,
			   const char *name)
{
	OWNED(str) char *pointer = string_format("%s/%s%s", self->pointer, step, name);

	return describe(key, pointer, self);
}

static void add_pattern(json_t *schema, const char *pattern, json_t *described)
{
	if (!json_object_get(schema, "patternProperties"))
		json_put(schema, "patternProperties", json_object());
	json_put(json_object_get(schema, "patternProperties"), pattern, described);
}

static void add_members(const struct key *table, const struct ancestor *self, json_t *schema,
			json_t *required)
{
	json_t *properties = json_object_get(schema, "properties");

	for (const struct key *key = table; key->type; key++) {
		if (key->type == KEY_INCLUDE) {
			add_members(key->members, self, schema, required);
			continue;
		}
		if (string_ends(key->name, "*")) {
			OWNED(str)
			char *pattern =
				string_format("^%.*s", (int)strlen(key->name) - 1, key->name);

			add_pattern(schema, pattern, json_true());
			continue;
		}
		/* Under `properties`, some validators take it for the id of that mapping. */
		if (string_is(key->name, "$id")) {
			add_pattern(schema, "^\\$id$", describe(key, self->pointer, self));
			continue;
		}
		if (json_object_get(properties, key->name))
			continue;
		json_put(properties, key->name, describe_at(key, self, "properties/", key->name));
		if (key->required)
			json_push(required, json_from_text(key->name));
	}
}

static void describe_members(json_t *schema, const struct key *key, const struct ancestor *self)
{
	OWNED(json) json_t *list = json_array();

	if (key->type == KEY_EITHER) {
		for (const struct key *option = key->members; option->type; option++) {
			OWNED(str) char *index = string_format("%zu", json_array_size(list));

			json_push(list, describe_at(option, self, "anyOf/", index));
		}
		json_put(schema, "anyOf", json_incref(list));
		return;
	}
	json_put(schema, "properties", json_object());
	add_members(key->members, self, schema, list);
	if (json_array_size(list))
		json_put(schema, "required", json_incref(list));
	json_set_bool(schema, "additionalProperties", false);
}

static json_t *describe(const struct key *key, const char *pointer, const struct ancestor *outer)
{
	const struct ancestor self = { key->members, pointer, outer };
	const char *const *names = type_names[key->type];
	const char *items = key->type == KEY_LIST ? "items" : "additionalProperties";
	json_t *schema = json_object();

	json_set_text(schema, "description", key->summary);
	for (; key->members && outer; outer = outer->outer)
		if (outer->table == key->members) {
			json_set_text(schema, "$ref", outer->pointer);
			return schema;
		}
	if (names[0])
		json_put(schema, "type", names[1] ? text_list(names) : json_from_text(names[0]));
	if (key->choices)
		json_put(schema, "enum", text_list(key->choices));
	if (key->type == KEY_INTEGER || key->type == KEY_NUMBER)
		json_set_integer(schema, "minimum", key->min);
	if (key->max > key->min)
		json_set_integer(schema, "maximum", key->max);
	if (key->item)
		json_put(schema, items, describe_at(key->item, &self, items, ""));
	if (key->members)
		describe_members(schema, key, &self);
	return schema;
}

json_t *keys_schema(const struct key *table)
{
	json_t *schema = describe(&(struct key){ .type = KEY_OBJECT, .members = table }, "#", NULL);

	json_set_text(schema, "type", "object");
	return schema;
}
