#include "event/event.h"

const char *event_name(enum event_type type)
{
	return event_table[type].name;
}

enum event_type event_named(const char *name)
{
	enum event_type type = 0;

	while (type < EVENT_UNKNOWN && !string_is(event_table[type].name, name))
		type++;
	return type;
}

enum event_type event_type_of(const json_t *event)
{
	return event_named(json_get_text(event, "type"));
}

static bool declares(const struct key *members, const char *name)
{
	for (; members->type; members++)
		if (members->type == KEY_INCLUDE ? declares(members->members, name)
						 : string_is(members->name, name))
			return true;
	return false;
}

const char *event_find_stray_member(enum event_type type, const json_t *members)
{
	const char *name;
	json_t *unused;

	json_object_foreach ((json_t *)members, name, unused)
		if (!declares(event_table[type].members, name) &&
		    !declares(event_common_members, name))
			return name;
	return NULL;
}

/* A table of keys gives a schema for a user's file, in which an unknown key is a mistake. */
static json_t *admit_unknown_members(json_t *schema)
{
	const char *name;
	json_t *part;

	if (json_is_false(json_object_get(schema, "additionalProperties")))
		(void)json_object_del(schema, "additionalProperties");
	json_object_foreach (schema, name, part)
		(void)admit_unknown_members(part);
	return schema;
}

json_t *event_schema(void)
{
	json_t *schema = admit_unknown_members(keys_schema(event_common_members));
	json_t *cases = json_array(), *definitions = json_object();

	for (enum event_type type = 0; type < EVENT_UNKNOWN; type++) {
		const struct event_row *row = &event_table[type];
		OWNED(str) char *pointer = string_format("#/definitions/%s", row->name);
		json_t *definition = json_pack("{s:s}", "description", row->summary);

		(void)json_object_update_new(definition,
					     admit_unknown_members(keys_schema(row->members)));
		json_put(definitions, row->name, definition);
		json_push(cases, json_pack("{s:{s:{s:{s:s}}}, s:{s:s}}", "if", "properties", "type",
					   "const", row->name, "then", "$ref", pointer));
	}
	json_put(schema, "allOf", cases);
	json_put(schema, "definitions", definitions);
	return schema;
}
