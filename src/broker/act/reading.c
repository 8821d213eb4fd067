#include "broker/act/reading.h"

#include "broker/act/tools/builtin.h"
#include "model/conversation/message.h"
#include "world/arguments.h"
#include "world/loose_json.h"

static void add_schemas(json_t *schemas, const struct tool *const *table)
{
	for (; table && *table; table++)
		json_put(schemas, (*table)->name, json_loads((*table)->parameters, 0, NULL));
}

json_t *reading_schemas(json_t *own, const struct tool *const *more)
{
	json_t *schemas = json_object(), *tool;
	const char *name;

	add_schemas(schemas, builtin_tools);
	add_schemas(schemas, more);
	json_object_foreach (own, name, tool)
		json_put(schemas, name, json_incref(json_object_get(tool, "parameters")));
	return schemas;
}

static json_t *schema_of(const struct act *act)
{
	return json_object_get(act->episode->plan->schemas, act->tool);
}

json_t *reading_to_judge(const struct act *act)
{
	const json_t *text = json_object_get(act->args, ARGS_MALFORMED);

	if (act->episode->plan->instance->literal)
		return json_incref(act->args);
	if (!act->malformed || !json_is_string(text))
		return arguments_guess(schema_of(act), act->args);

	OWNED(json)
	json_t *members = loose_json_members(json_string_value(text), json_string_length(text));

	(void)json_object_update(members, act->args);
	return arguments_guess(schema_of(act), members);
}

/* Some agents offer every tool with an argument of their own, and pass it on to the tool. */
static json_t *without_added(const struct act *act)
{
	const json_t *added = json_object_get(act->episode->plan->config, "addedArguments");
	const json_t *known = json_object_get(schema_of(act), "properties");
	json_t *args = json_copy(act->args);

	for (size_t i = 0; i < json_array_size(added); i++) {
		const char *name = json_string_value(json_array_get(added, i));

		if (!json_object_get(known, name))
			(void)json_object_del(args, name);
	}
	return args;
}

bool reading_is_raw(const struct act *act)
{
	return json_get_bool(json_object_get(act->episode->plan->instance->tools, act->tool),
			     "rawArguments", false);
}

json_t *reading_to_apply(const struct act *act)
{
	const struct run_plan *plan = act->episode->plan;

	if (reading_is_raw(act))
		return without_added(act);
	if (!plan->instance->literal) {
		OWNED(json) json_t *given = without_added(act);

		return arguments_read(schema_of(act), given);
	}

	/* As release 0.1.0 did, for the replay of its runs. */
	json_t *args = json_copy(act->args), *value;
	const char *key;

	json_object_foreach (act->args, key, value)
		if (json_is_null(value) && !json_object_get(plan->world.tools, act->tool))
			(void)json_object_del(args, key);
	return args;
}
