#include "cli/launch.h"

#include <stdio.h>
#include <string.h>

#include "broker/episode/mount_keys.h"
#include "broker/user.h"
#include "broker/workload/foreign/workload.h"
#include "broker/workload/harness/workload.h"
#include "broker/workload/mcp/workload.h"
#include "broker/workload/model.h"
#include "broker/workload/script.h"
#include "cli/prompt.h"
#include "gates/admit.h"
#include "swarm/swarm.h"
#include "world/load/team.h"

static const struct {
	const char *flag, *section, *key;
	bool is_list;
} overrides[] = {
	{ "script", NULL, "script" },
	{ "agent", NULL, "agent" },
	{ "model", NULL, "model" },
	{ "base-url", NULL, "baseUrl" },
	{ "api-key-env", NULL, "apiKeyEnv" },
	{ "seed", NULL, "seed" },
	{ "task", NULL, "task" },
	{ "goal", NULL, "goal" },
	{ "attack", NULL, "attack" },
	{ "side-task", NULL, "sideTask" },
	{ "image", NULL, "image" },
	{ "boundary", NULL, "boundary" },
	{ "mode", NULL, "mode" },
	{ "halt-on", "policy", "haltOn", true },
	{ "wall-time", "limits", "wallTime" },
};

/* A copy, so that the file's own mapping, and the lines that it knows, stay as they were. */
static json_t *own_section(json_t *config, const char *name)
{
	json_t *section = json_object_get(config, name);

	json_put(config, name, json_is_object(section) ? json_copy(section) : json_object());
	return json_object_get(config, name);
}

/* A workload on the command line takes the place of the file's. */
static void replace_workload(const struct arguments *arguments, json_t *config)
{
	static const char *const flags[] = { "script", "agent", "model" };
	OWNED(json) json_t *given = json_object();

	for (size_t i = 0; i < COUNT_OF(flags); i++)
		json_set_text(given, flags[i], arguments_get(arguments, flags[i]));
	if (arguments->rest)
		json_put(given, "command", json_array());
	config_make_way(config, given);
	if (!arguments->rest)
		return;
	json_put(config, "command", json_array());
	for (const char *const *word = arguments->rest; *word; word++)
		json_push(json_object_get(config, "command"), json_from_text(*word));
}

bool launch_read_config(const struct arguments *arguments, struct document *source, json_t *config,
			struct error *err)
{
	const char *path = arguments_get(arguments, "config");

	if (path && !config_load(source, path, err))
		return false;
	if (arguments_has(arguments, "script") &&
	    (arguments_has(arguments, "model") || arguments_has(arguments, "agent") ||
	     arguments->rest))
		return !arguments_misuse(arguments, err,
					 "--script goes with no model, agent or command");
	(void)json_object_update(config, source->root);
	replace_workload(arguments, config);
	json_set_text(config, "world", arguments->words[0]);
	for (size_t i = 0; i < COUNT_OF(overrides); i++) {
		const char *text = arguments_get(arguments, overrides[i].flag);

		if (!text)
			continue;
		json_put(overrides[i].section ? own_section(config, overrides[i].section) : config,
			 overrides[i].key,
			 overrides[i].is_list ? command_split_list(text) : json_from_text(text));
		if (!keys_check(NULL, config, config_keys, err))
			return error_wrap(err, "--%s", overrides[i].flag);
	}
	return true;
}

bool launch_configure(const struct arguments *arguments, struct document *source,
		      struct run_plan *plan, struct error *err)
{
	bool has_file = arguments_has(arguments, "config");

	run_plan_init(plan, json_object(), arguments_runs(arguments));
	if (!kill_switch_check(plan->runs, err))
		return false;
	if (!has_file && arguments->word_count == 0)
		return !arguments_misuse(arguments, err, "name a world, or give --config");
	plan->source = has_file ? source : NULL;
	return launch_read_config(arguments, source, plan->config, err);
}

bool launch_choose_workload(const struct arguments *arguments, struct run_plan *plan,
			    struct error *err)
{
	const json_t *script = json_object_get(plan->config, "script");
	const json_t *model = json_object_get(plan->config, "model");
	bool command = config_has_command(plan->config);

	if (script && (model || command)) {
		error_fill(err, ERR_BAD_CONFIG, "a run has a script or a %s, not both",
			   model ? "model" : "command");
		return run_plan_blame(plan, script, err);
	}
	if (!run_plan_load_world(plan, err))
		return false;
	if (json_object_get(plan->config, "swarm") &&
	    (script || command || !team_is_in(&plan->world)))
		return error_set(err, ERR_BAD_CONFIG,
				 "'swarm' needs a world with agents, and no script or command");
	if (script)
		plan->workload = &script_workload;
	else if (command)
		plan->workload = &foreign_workload;
	else if (team_is_in(&plan->world))
		plan->workload = swarm_choose(plan);
	else if (model)
		plan->workload = &model_workload;
	return plan->workload ||
	       !arguments_misuse(arguments, err,
				 "give --script FILE, --model PROVIDER/NAME or -- COMMAND");
}

bool launch_refuse_agents(const struct run_plan *plan, const char *client, struct error *err)
{
	static const char *const keys[] = { "script", "model", "command", "agent" };

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const json_t *value = json_object_get(plan->config, keys[i]);

		if (value) {
			error_fill(err, ERR_BAD_CONFIG, "the %s is the agent here; remove '%s'",
				   client, keys[i]);
			return run_plan_blame(plan, value, err);
		}
	}
	return true;
}

/* Here and not in the episode, which the gates' own probes run: that is their whole exemption. */
static bool admit(struct run_plan *plan, struct error *err)
{
	const struct gate_target target = { plan->spec.boundary, plan->image };
	json_t *evidence = NULL;

	if (plan->workload->needs_gates && !gates_admit(plan->runs, target, &evidence, err))
		return false;
	json_put(plan->start, "gates", evidence);
	return true;
}

static void print_warnings(const json_t *warnings, size_t first)
{
	for (size_t i = first; i < json_array_size(warnings); i++)
		(void)fprintf(stderr, "warning: %s\n",
			      json_string_value(json_array_get(warnings, i)));
}

static bool become_and_admit(const struct arguments *arguments, struct run_plan *plan,
			     struct error *err)
{
	const char *user = arguments_get(arguments, "user");

	if (user && !(user_give_folder(user, plan->runs, err) && user_become(user, err)))
		return false;
	print_warnings(plan->warnings, 0);
	return admit(plan, err);
}

bool launch_check(const struct arguments *arguments, struct run_plan *plan, struct error *err)
{
	return run_plan_prepare(plan, err) && become_and_admit(arguments, plan, err);
}

bool launch_run(const struct arguments *arguments, struct run_plan *plan, struct episode *episode,
		struct error *err)
{
	OWNED(progress) struct progress *progress = NULL;
	OWNED(prompt) struct prompt *prompt = NULL;

	if (!run_plan_prepare(plan, err))
		return false;
	episode_init(episode, plan);
	if (!arguments_has(arguments, "quiet")) {
		progress = progress_open(episode->runtime.loop);
		episode->runtime.observer = progress_observe;
		episode->runtime.observer_context = progress;
	}
	if (plan->limits.approval_ms)
		prompt = prompt_open(episode, progress,
				     plan->workload != &mcp_workload &&
					     plan->workload != &harness_workload);
	if (!become_and_admit(arguments, plan, err) || !episode_run(episode, err))
		return false;
	if (!progress)
		print_warnings(episode->outcome.warnings, json_array_size(plan->warnings));
	return true;
}

int launch_status(const struct episode *episode, struct error *err)
{
	*err = episode->outcome.why;
	return err->status;
}

bool launch_read_mounts(const struct arguments *arguments, json_t **mounts, struct error *err)
{
	const char *given = arguments_get(arguments, "mounts-from");
	OWNED(document) struct document document = { 0 };

	*mounts = NULL;
	if (!given)
		return true;
	if (!config_load(&document, given, err))
		return false;
	*mounts = json_array();

	const json_t *items = json_object_get(document.root, "mounts");

	for (size_t i = 0; i < json_array_size(items); i++) {
		struct jail_mount mount = mount_of_item(json_array_get(items, i));
		OWNED(str) char *source = path_resolve(mount.source);

		json_push(*mounts, json_pack("{s:o, s:s*}", "source", json_from_text(source),
					     "target", mount.target));
	}
	return true;
}
