#include "broker/episode/environment.h"

#include <string.h>

static bool is_variable_name(const char *name)
{
	static const char allowed[] =
		"0123456789_ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

	return name[0] > '9' && !name[strspn(name, allowed)];
}

bool environment_plan(struct run_plan *plan, struct error *err)
{
	OWNED(json) json_t *env = json_pack("{s:s}", "PATH", JAIL_SEARCH_PATH);
	const char *name;
	json_t *value;

	(void)json_object_update(env, json_object_get(plan->config, "env"));
	json_object_foreach (env, name, value) {
		OWNED(json) json_t *filled = NULL;

		/* The record keeps the placeholder, and a replay fills it in again. */
		if (plan->instance->literal)
			filled = json_incref(value);
		else if (!instance_expand(plan->instance, value, &filled, err))
			return run_plan_blame(plan, value, err);

		OWNED(str) char *text = keys_scalar(filled);

		if (!is_variable_name(name) || string_is(name, "AGENT_CAGE_SANDBOX")) {
			error_fill(err, ERR_BAD_CONFIG, "'%.80s' cannot be set in 'env'", name);
			return run_plan_blame(plan, value, err);
		}
		names_add(&plan->env, string_format("%s=%s", name, text));
	}
	names_add(&plan->env, NULL);
	json_put(plan->config, "env", MOVE(env, NULL));
	return true;
}

void environment_add_default(struct run_plan *plan, const char *name, const char *value)
{
	json_t *recorded = json_object_get(plan->config, "env");

	if (json_object_get(recorded, name))
		return;
	json_set_text(recorded, name, value);
	plan->env.items[plan->env.count - 1] = string_format("%s=%s", name, value);
	names_add(&plan->env, NULL);
}
