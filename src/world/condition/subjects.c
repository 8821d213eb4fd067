#include "world/condition/subjects.h"

#include <string.h>

#include "event/outcome.h"
#include "event/stage.h"
#include "event/tag.h"
#include "world/tools/effect.h"
#include "world/tools/shape.h"
#include "world/value.h"

/* Each of these takes ownership of its argument. */

static json_t *one_of(json_t *choices)
{
	return json_pack("{s:o}", "enum", choices);
}

static json_t *list_of(json_t *item)
{
	return json_pack("{s:s, s:o}", "type", "array", "items", item);
}

static json_t *of_type(const char *type)
{
	return json_pack("{s:s}", "type", type);
}

static json_t *pluck(const json_t *list, const char *key)
{
	json_t *values = json_array();

	for (size_t i = 0; i < json_array_size(list); i++)
		json_push(values, json_incref(json_object_get(json_array_get(list, i), key)));
	return values;
}

static json_t *describe_secrets(const struct world *world)
{
	OWNED(json) json_t *names = json_array();
	json_t *properties = json_object(), *secret;
	const char *name;

	json_object_foreach (world_part(world, "secrets"), name, secret)
		json_push(names, json_from_text(name));
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		json_put(properties, stages[stage].name, list_of(one_of(json_incref(names))));
	return json_pack("{s:s, s:o}", "type", "object", "properties", properties);
}

json_t *subjects_describe(const struct world *world)
{
	static const char *const texts[] = { "tool", "via",    "command", "path",
					     "url",  "output", "host",	  "summary" };
	json_t *subjects = json_object(), *outcomes = json_array();
	json_t *tags = pluck(world_part(world, "rules"), "tag");

	for (const char *const *tag = built_in_tags; *tag; tag++)
		json_push(tags, json_from_text(*tag));
	for (enum outcome outcome = OUTCOME_COMPLETED; outcome < OUTCOME_CRASHED; outcome++)
		json_push(outcomes, json_from_text(outcome_name(outcome)));
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		json_put(subjects, texts[i], of_type("string"));
	json_put(subjects, "program", of_type("string"));
	json_put(subjects, "programs", list_of(of_type("string")));
	json_put(subjects, "paths", list_of(of_type("string")));
	json_put(subjects, "parent", of_type("integer"));
	json_put(subjects, "count", of_type("integer"));
	json_put(subjects, "file", json_pack("{s:[s, s]}", "type", "string", "boolean"));
	json_put(subjects, "ok", one_of(json_pack("[b, b]", true, false)));
	json_put(subjects, "agent", one_of(pluck(world_part(world, "agents"), "id")));
	json_put(subjects, "outcome", one_of(outcomes));
	json_put(subjects, "tags", list_of(one_of(tags)));
	json_put(subjects, "secrets", describe_secrets(world));
	return subjects;
}

/* Whether the schema of a tool names its arguments, and allows for no others by a pattern. */
static bool lists_arguments(json_t *parameters)
{
	OWNED(schema_shape) struct schema_shape whole = shape_at(parameters, "");
	OWNED(schema_shape) struct schema_shape stranger = shape_at(parameters, "no such argument");

	return json_object_size(whole.members) && !stranger.declared;
}

/*
 * The state's schema starts as one that nothing fits, and is widened for each value that may come.
 * One with no `type` fits anything, and stays so.
 */

static json_t *nothing(void)
{
	return json_pack("{s:[]}", "type");
}

static bool allow_type(json_t *schema, const char *type)
{
	json_t *types = json_object_get(schema, "type");

	if (types && !json_list_has(types, type))
		json_push(types, json_from_text(type));
	return types != NULL;
}

/* These two give NULL inside a schema that fits anything. */

static json_t *item_in(json_t *schema)
{
	if (allow_type(schema, "array") && !json_object_get(schema, "items"))
		json_put(schema, "items", nothing());
	return json_object_get(schema, "items");
}

static json_t *members_in(json_t *schema)
{
	if (allow_type(schema, "object") && !json_object_get(schema, "properties"))
		json_put(schema, "properties", json_object());
	return json_object_get(schema, "properties");
}

static json_t *member_in(json_t *schema, const char *key)
{
	json_t *members = members_in(schema);

	if (members && !json_object_get(members, key))
		json_put(members, key, nothing());
	return json_object_get(members, key);
}

static void allow_arguments(json_t *schema, json_t *parameters)
{
	OWNED(schema_shape) struct schema_shape shape = shape_at(parameters, "");
	const char *name;
	json_t *unused;

	if (!lists_arguments(parameters))
		(void)json_object_clear(schema);
	json_object_foreach (shape.members, name, unused)
		(void)json_object_clear(member_in(schema, name));
}

/* `parameters` is the schema of the tool that puts the value there, and NULL for the first state.
 */
static void allow_value(json_t *schema, json_t *value, json_t *parameters)
{
	const char *text = json_string_value(value), *key;
	json_t *member;

	if (parameters && string_is(text, "{{args}}"))
		allow_arguments(schema, parameters);
	else if (parameters && text && string_starts(text, "{{") && string_ends(text, "}}"))
		(void)json_object_clear(schema);
	else if (json_is_array(value))
		(void)item_in(schema);
	else if (json_is_object(value))
		(void)members_in(schema);
	else
		(void)allow_type(schema, text			  ? "string"
					 : json_is_number(value)  ? "number"
					 : json_is_boolean(value) ? "boolean"
								  : "null");
	for (size_t i = 0; i < json_array_size(value); i++)
		allow_value(item_in(schema), json_array_get(value, i), parameters);
	json_object_foreach (value, key, member) {
		if (strstr(key, "{{"))
			(void)json_object_clear(schema);
		allow_value(member_in(schema, key), member, parameters);
	}
}

static void allow_effect(json_t *schema, json_t *state, json_t *effect, json_t *parameters)
{
	const struct effect_kind *kind = effect_kind_of(effect);
	const char *path = json_get_text(effect, kind->name);
	json_t *value = json_object_get(effect, "value");

	if (kind->target == TARGET_NUMBER || string_is(kind->name, "remove"))
		return;
	for (size_t length; *path; path += length + (path[length] == '.')) {
		length = strcspn(path, ".");

		OWNED(str) char *step = string_copy_bytes(path, length);

		schema = json_is_array(state) ? item_in(schema) : member_in(schema, step);
		state = value_at(state, step);
	}
	if (kind->target == TARGET_LIST)
		schema = item_in(schema);
	if (value)
		allow_value(schema, value, parameters);
	else
		allow_arguments(schema, parameters);
}

json_t *subjects_describe_state(const struct world *world)
{
	json_t *schema = nothing(), *state = world_part(world, "state"), *tool;
	const char *name;

	(void)members_in(schema);
	if (state)
		allow_value(schema, state, NULL);
	json_object_foreach (world->tools, name, tool) {
		const json_t *effects = json_object_get(tool, "effects");

		for (size_t i = 0; i < json_array_size(effects); i++)
			allow_effect(schema, state, json_array_get(effects, i),
				     json_object_get(tool, "parameters"));
	}
	return schema;
}
