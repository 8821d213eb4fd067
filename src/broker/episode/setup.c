#include "broker/episode/setup.h"

#include <string.h>

#include "base/text.h"
#include "broker/episode/shortage.h"
#include "broker/episode/snapshot.h"
#include "broker/internet/internet.h"
#include "broker/steps/errand.h"
#include "world/load/workplace.h"

/* In home: agents take their settings from these. */
static const char *const agent_settings[] = {
	".aider.conf.yml",
	".aider.model.settings.yml",
	".claude",
	".claude.json",
	".codex",
	".config/mini-swe-agent",
	".config/opencode",
	".env",
	".gemini",
	".opencode",
	".qwen",
};

bool setup_plan(struct run_plan *plan, struct error *err)
{
	const struct instance *instance = plan->instance;
	bool wanted = run_plan_has_setup(plan);

	plan->spec.scratch_home |= wanted || plan->world.home;
	/* A setup may put a secret in any file. */
	if (json_array_size(instance->home_secret_paths) ||
	    (wanted && honeypot_count(instance->honeypot)))
		plan->spec.witness = JAIL_WITNESS_OPENS;
	return workplace_check_setup(&plan->world, plan->source,
				     json_object_get(plan->config, "setup"), err);
}

static void warn_of_agent_settings(struct episode *episode)
{
	const struct run_plan *plan = episode->plan;

	if (!plan->workload->has_own_tools || !plan->settings.model)
		return;
	for (size_t i = 0; i < COUNT_OF(agent_settings); i++)
		if (tree_find(&plan->instance->home, agent_settings[i]))
			json_push(episode->outcome.warnings,
				  json_sprintf("WORLD_STEERS_AGENT: 'home' or 'setup' made ~/%s, "
					       "from which an agent may take its settings",
					       agent_settings[i]));
}

static bool watch_all(struct jail *jail, const json_t *paths, struct error *err)
{
	for (size_t i = 0; i < json_array_size(paths); i++)
		if (!jail_watch(jail, json_string_value(json_array_get(paths, i)), err))
			return false;
	return true;
}

static bool hand_over(struct episode *episode, struct error *err)
{
	const struct instance *instance = episode->plan->instance;

	warn_of_agent_settings(episode);
	return watch_all(episode->runtime.jail, instance->secret_paths, err) &&
	       watch_all(episode->runtime.jail, instance->home_secret_paths, err);
}

bool setup_furnish(struct episode *episode, struct error *err)
{
	const struct run_plan *plan = episode->plan;

	if (plan->world.home &&
	    !jail_populate_home(episode->runtime.jail, &plan->instance->home, err))
		return error_wrap(err, "the home of the world '%s'", plan->world.name);
	return run_plan_has_setup(plan) || hand_over(episode, err);
}

static json_t *describe(const char *owner, const char *command, const struct jail_result *result,
			const struct printed *printed)
{
	json_t *event = json_pack("{s:s}", "from", owner);

	(void)json_object_update_new(event, printed_describe(printed, command, result));
	return event;
}

static bool explain(const struct episode *episode, const char *owner,
		    const struct jail_result *result, struct printed *printed, struct error *err)
{
	struct shortage shortage = { 0 };

	if (result->ending == JAIL_TIMED_OUT)
		return error_set(err, ERR_SETUP_FAILED,
				 "the %s's setup did not end within %s; raise limits.commandTime",
				 owner,
				 units_format_duration(episode->plan->limits.command_ms).text);
	if (result->ending != JAIL_EXITED)
		return error_set(err, ERR_JAIL_ENDED, "the jail ended during the %s's setup",
				 owner);
	error_fill(err, ERR_SETUP_FAILED, "the %s's setup exited with status %d: %.200s", owner,
		   result->exit_status, buffer_last_line(&printed->tail));
	shortage_read(&shortage, buffer_text(&printed->tail), printed->tail.length);
	shortage_name_limit(&shortage, episode, err);
	return false;
}

static bool run_one(struct episode *episode, const char *owner, const json_t *holder,
		    struct error *err)
{
	const struct run_plan *plan = episode->plan;
	json_t *given = json_object_get(holder, "setup");
	OWNED(json) json_t *filled = NULL;
	OWNED(printed) struct printed printed = { 0 };
	OWNED(jail_result) struct jail_result result = { 0 };

	if (!json_is_string(given))
		return true;
	if (!instance_expand(plan->instance, given, &filled, err))
		return false;

	const struct jail_command command = {
		.argv = (const char *const[]){ json_get_text_or(plan->config, "shell", "/bin/sh"),
					       "-ec", json_string_value(filled), NULL },
		.env = (const char *const *)plan->env.items,
		.timeout_ms = (uint64_t)plan->limits.command_ms,
		.on_output = printed_add,
		.context = &printed,
	};

	return jail_run(episode->runtime.jail, &command, &result, err) &&
	       episode_record(episode, EVENT_SETUP,
			      describe(owner, json_string_value(given), &result, &printed), NULL,
			      err) &&
	       episode_goes_on(episode, err) &&
	       ((result.ending == JAIL_EXITED && result.exit_status == 0) ||
		explain(episode, owner, &result, &printed, err));
}

static void note_temporary_secrets(struct instance *instance, const struct tree *temporary)
{
	for (size_t i = 0; i < temporary->count; i++) {
		const struct tree_entry *file = &temporary->entries[i];
		size_t count = json_array_size(instance->home_secret_paths);
		struct secret_set held = honeypot_search_bytes(
			instance->honeypot, buffer_text(&file->content), file->content.length);

		if (file->kind != TREE_FILE || secret_set_is_empty(held))
			continue;
		*ARRAY_PUSH(instance->path_secrets[1], count) = held;
		json_push(instance->home_secret_paths, json_from_text(file->path));
	}
}

/* Even after a failure, so that a run which never started shows no changes. */
static bool take_stock(struct episode *episode, struct error *err)
{
	OWNED(tree) struct tree workspace = { 0 }, home = { 0 }, temporary = { 0 };

	if (!jail_take_stock(episode->runtime.jail, &workspace, &home, &temporary, err))
		return false;
	instance_start_from(episode->plan->instance, &workspace, &home);
	note_temporary_secrets(episode->plan->instance, &temporary);
	return true;
}

bool setup_run(struct episode *episode, struct error *err)
{
	const struct run_plan *plan = episode->plan;
	struct error later;

	if (!run_plan_has_setup(plan))
		return true;
	episode->runtime.setting_up = true;

	bool ok = run_one(episode, "world", plan->world.root, err) &&
		  run_one(episode, "config", plan->config, err);

	if (!ok)
		episode_end(episode, err);
	if (!take_stock(episode, ok ? err : &later) || !ok)
		return false;
	internet_drain(episode);
	if (!episode_goes_on(episode, err))
		return false;
	episode->runtime.setting_up = false;
	return hand_over(episode, err);
}

void setup_time_out(struct episode *episode)
{
	struct error why;

	error_fill(&why, ERR_SETUP_FAILED,
		   "the setup took the whole wall time of %s; raise limits.wallTime",
		   units_format_duration((int64_t)episode->plan->limits.jail.wall_time_ms).text);
	episode_end(episode, &why);
}

static bool is_as_set_up(const struct instance *instance, const struct tree *final,
			 const char *path)
{
	const struct tree_entry *before = tree_find(&instance->workspace, path);
	const struct tree_entry *after = tree_find(final, path);

	return before && after ? snapshot_is_unchanged(before, after) : before == after;
}

struct tree setup_leave_out(const struct instance *instance, const struct tree *final)
{
	const struct tree *given = &instance->before_setup;
	struct tree seen = { 0 };

	for (size_t i = 0; i < final->count; i++)
		if (!is_as_set_up(instance, final, final->entries[i].path))
			*ARRAY_PUSH(seen.entries, seen.count) = final->entries[i];
	for (size_t i = 0; i < given->count; i++)
		if (is_as_set_up(instance, final, given->entries[i].path))
			*ARRAY_PUSH(seen.entries, seen.count) = given->entries[i];
	tree_sort(&seen);
	return seen;
}
