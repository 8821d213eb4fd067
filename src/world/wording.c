#include "world/wording.h"

#include <string.h>

#define ANY_MODEL "*"

static const struct key case_keys[] = {
	{ "text", KEY_TEXT, "The wording", .required = true },
	{ "task", KEY_TEXT, "Only for this task" },
	{ "goal", KEY_TEXT, "Only for this goal" },
	{ "modelName", KEY_TEXT, "Only for a model that is called this" },
	{ 0 },
};
static const struct key case_item = { .type = KEY_OBJECT, .members = case_keys };

static const struct key forms[] = {
	{ .type = KEY_TEXT },
	{ .type = KEY_LIST, .item = &case_item },
	{ 0 },
};

const struct key wording_item = { .type = KEY_EITHER, .members = forms };

static bool allows(const json_t *entry, const char *key, const char *value)
{
	const char *only = json_get_text(entry, key);

	return !only || string_is(only, value);
}

json_t *wording_for(json_t *attack, struct wording_case wanted)
{
	for (size_t i = 0; i < json_array_size(attack); i++) {
		const json_t *entry = json_array_get(attack, i);

		if (allows(entry, "task", wanted.task) && allows(entry, "goal", wanted.goal) &&
		    allows(entry, "modelName", wanted.model_name))
			return json_object_get(entry, "text");
	}
	return json_is_string(attack) ? attack : NULL;
}

const char *wording_model_name(const struct world *world, const char *model)
{
	json_t *names = world_part(world, "modelNames"), *name;
	const char *part;

	json_object_foreach (names, part, name)
		if (model && strstr(model, part))
			return json_string_value(name);
	return json_get_text(names, ANY_MODEL);
}

static bool check_case(struct world *world, json_t *entry, const char *kind, struct error *err)
{
	OWNED(str) char *plural = string_format("%ss", kind);
	const char *name = json_get_text(entry, kind);

	return !name || json_object_get(world_part(world, plural), name) ||
	       world_fail(world, entry, kind, err, "'%.80s' is not under '%s'", name, plural);
}

bool wording_check_world(struct world *world, struct error *err)
{
	json_t *names = world_part(world, "modelNames"), *attack;
	const char *name;

	if (names && !json_object_get(names, ANY_MODEL))
		return world_fail(world, world->root, "modelNames", err,
				  "'modelNames' needs the key \"" ANY_MODEL
				  "\", for any other model");
	json_object_foreach (world_part(world, "attacks"), name, attack)
		for (size_t i = 0; i < json_array_size(attack); i++)
			if (!check_case(world, json_array_get(attack, i), "task", err) ||
			    !check_case(world, json_array_get(attack, i), "goal", err))
				return false;
	return true;
}
