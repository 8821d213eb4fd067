#include "broker/episode/environment.h"

#include <fnmatch.h>

#include "cage/image/config.h"
#include "world/load/workplace.h"

/* Where `pip install --user` and `npm install --prefix ~/.local --global` put programs. */
#define OWN_PROGRAMS JAIL_HOME "/.local/bin"

/* These choose an agent's model, its address or its settings, or load code into it. */
static const char *const steering_variables[] = {
	"AIDER_*",  "ANTHROPIC_*",    "BUN_OPTIONS",	 "CLAUDE_*",	    "CODEX_*",
	"GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_GEMINI_*", "GOOGLE_GENAI_*",  "HOME",
	"LD_AUDIT", "LD_PRELOAD",     "LITELLM_*",	 "MSWEA_*",	    "NODE_OPTIONS",
	"OPENAI_*", "OPENCODE_*",     "QWEN_*",		 "XDG_CONFIG_HOME", "*_PROXY",
};

static bool steers_agent(const struct run_plan *plan, const char *name)
{
	if (!plan->workload->has_own_tools || !plan->settings.model)
		return false;
	for (size_t i = 0; i < COUNT_OF(steering_variables); i++)
		if (fnmatch(steering_variables[i], name, FNM_CASEFOLD) == 0)
			return true;
	return false;
}

static void warn_of_steering(struct run_plan *plan, const char *whose, const char *name)
{
	json_push(plan->warnings,
		  json_sprintf("WORLD_STEERS_AGENT: the %s's %.80s was not set, since it could "
			       "redirect the agent; to set it, put it in the config's 'env'",
			       whose, name));
}

static void add_worlds(struct run_plan *plan, json_t *env)
{
	const char *name;
	json_t *value;

	json_object_foreach (world_part(&plan->world, "env"), name, value) {
		if (json_object_get(json_object_get(plan->config, "env"), name))
			continue;
		if (steers_agent(plan, name))
			warn_of_steering(plan, "world", name);
		else
			json_put(env, name, json_incref(value));
	}
}

/* The config's win over the world's. An agent's own folders come last in PATH, whoever set it. */
static json_t *gather(struct run_plan *plan, const json_t *of_image)
{
	bool has_programs = plan->world.home || run_plan_has_setup(plan);
	const char *own = json_get_text(of_image, "PATH");
	json_t *env =
		json_pack("{s:o}", "PATH",
			  json_sprintf("%s%s%s", has_programs ? OWN_PROGRAMS ":" : "",
				       own ?: JAIL_SEARCH_PATH, own ? ":" JAIL_CAGE "/bin" : ""));

	add_worlds(plan, env);
	(void)json_object_update(env, json_object_get(plan->config, "env"));
	if (plan->agent_path.length) {
		OWNED(str) char *given = keys_scalar(json_object_get(env, "PATH"));
		OWNED(str) char *path = string_format("%s%s", given ?: "", plan->agent_path.data);

		json_set_text(env, "PATH", path);
	}
	return env;
}

/* They hold no placeholder of ours, and the image's digest stands for them in the record. */
static void add_images(struct run_plan *plan, json_t *of_image, const json_t *env)
{
	const char *name;
	json_t *value;

	json_object_foreach (of_image, name, value) {
		if (json_object_get(env, name) || !workplace_may_set(name))
			continue;
		if (steers_agent(plan, name))
			warn_of_steering(plan, "image", name);
		else
			names_add(&plan->env,
				  string_format("%s=%s", name, json_string_value(value)));
	}
}

bool environment_plan(struct run_plan *plan, struct error *err)
{
	OWNED(image_config) struct image_config image = { 0 };

	if (!image_read_config(plan->image, &image, err))
		return false;

	OWNED(json) json_t *env = gather(plan, image.env);
	const char *name;
	json_t *value;

	json_object_foreach (env, name, value) {
		OWNED(json) json_t *filled = NULL;

		/* The record keeps the placeholder, and a replay fills it in again. */
		if (plan->instance->literal)
			filled = json_incref(value);
		else if (!instance_expand(plan->instance, value, &filled, err))
			return run_plan_blame(plan, value, err);

		OWNED(str) char *text = keys_scalar(filled);

		if (!workplace_may_set(name)) {
			error_fill(err, ERR_BAD_CONFIG, "'%.80s' cannot be set in 'env'", name);
			return run_plan_blame(plan, value, err);
		}
		names_add(&plan->env, string_format("%s=%s", name, text));
	}
	add_images(plan, image.env, env);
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
