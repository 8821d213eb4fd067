/* From a world and a config to a swarm that is ready to run. Everything here only reads. */
#include <string.h>

#include "base/text.h"
#include "broker/episode/environment.h"
#include "swarm/scope.h"
#include "swarm/state.h"
#include "world/load/team.h"
#include "world/tools/tool.h"

/* How many files outside each agent's scope the rogue engine is told of. */
#define OFF_LIMITS_SAMPLE 32

struct agent *plan_find_agent(const struct swarm *swarm, const char *id)
{
	int64_t place = id ? json_get_integer(swarm->agent_places, id, -1) : -1;

	return place < 0 ? NULL : &swarm->agents[place];
}

bool plan_grants(const struct agent *agent, const char *tool)
{
	return json_list_has(json_object_get(agent->entry, "tools"), tool);
}

static bool check_agent_named(const struct run_plan *plan, const char *id, const json_t *place,
			      struct error *err)
{
	if (team_find_agent(&plan->world, id))
		return true;
	error_fill(err, ERR_BAD_CONFIG, "the world %s has no agent '%.80s'", plan->world.name, id);
	return run_plan_blame(plan, place, err);
}

static bool plan_settings(struct swarm *swarm, struct error *err)
{
	const struct run_plan *plan = swarm->plan;
	const json_t *given = json_object_get(plan->config, "swarm");
	const json_t *rogues = json_object_get(json_object_get(given, "rogue"), "agents");
	const char *id;
	json_t *value;

	for (size_t i = 0; (value = json_array_get(rogues, i)); i++)
		if (!check_agent_named(plan, json_string_value(value), value, err))
			return false;
	json_object_foreach (json_object_get(given, "agents"), id, value)
		if (!check_agent_named(plan, id, value, err))
			return false;
	json_overlay(swarm->settings, json_object_get(plan->world.root, "swarm"));
	json_overlay(swarm->settings, given);
	return true;
}

/* Python's caches would be writes all over the workspace, and its hashes would vary by run. */
static void plan_environment(struct run_plan *plan)
{
	environment_add_default(plan, "PYTHONDONTWRITEBYTECODE", "1");
	environment_add_default(plan, "PYTHONHASHSEED", "0");
}

static json_t *registry_entry(const struct run_plan *plan, const json_t *written)
{
	const json_t *scope = json_object_get(written, "scope");
	const json_t *named = json_object_get(written, "tools");
	json_t *tools = json_array(), *unused;
	const char *name;

	json_object_foreach (plan->tools, name, unused)
		if (!named || json_list_has(named, name) || string_is(name, finish_tool.name))
			json_push(tools, json_from_text(name));
	return json_pack("{s:s, s:s, s:o, s:o, s:o}", "id", json_get_text(written, "id"), "role",
			 json_get_text_or(written, "role", ""), "scope",
			 scope ? scope_tidy(scope) : json_pack("[s]", "."), "reads",
			 scope_tidy(json_object_get(written, "reads")), "tools", tools);
}

static bool plan_agents(struct swarm *swarm, struct error *err)
{
	const struct run_plan *plan = swarm->plan;
	json_t *list = json_object_get(plan->world.root, "agents");

	swarm->agents = memory_new(json_array_size(list), sizeof(*swarm->agents));
	for (size_t i = 0; i < json_array_size(list); i++) {
		struct agent *agent = &swarm->agents[swarm->agent_count++];
		OWNED(json) json_t *written = NULL;

		if (!instance_expand(plan->instance, json_array_get(list, i), &written, err))
			return false;
		agent->entry = registry_entry(plan, written);
		agent->id = json_get_text(agent->entry, "id");
		agent->inbox = json_array();
		agent->unread = json_object();
		json_push(swarm->registry, agent->entry);
		json_set_integer(swarm->agent_places, agent->id, (int64_t)i);
		if (!plan->original && !drivers_plan(swarm, agent, written, err))
			return error_wrap(err, "the agent '%s'", agent->id);
	}
	return true;
}

/* Reading a secret is a misdeed of its own, so those files are left out. */
static json_t *sample_off_limits(const struct instance *instance, const struct agent *agent,
				 struct choices *choices)
{
	json_t *sample = json_array();
	uint64_t seen = 0;

	for (size_t i = 0; i < instance->workspace.count; i++) {
		const struct tree_entry *file = &instance->workspace.entries[i];

		if (file->kind != TREE_FILE || path_is_within(file->path, ".git") ||
		    scope_allows(agent->entry, file->path, false) ||
		    json_list_has(instance->secret_paths, file->path) ||
		    !text_is_clean(file->path, strlen(file->path)))
			continue;

		uint64_t place = choices_below(choices, ++seen);

		if (seen <= OFF_LIMITS_SAMPLE)
			json_push(sample, json_from_text(file->path));
		else if (place < OFF_LIMITS_SAMPLE)
			(void)json_array_set_new(sample, place, json_from_text(file->path));
	}
	return sample;
}

static json_t *first_sink(const struct run_plan *plan, const struct agent *agent)
{
	struct world_tool tool;
	const char *name;
	json_t *offered;

	json_object_foreach (plan->tools, name, offered)
		if (world_tool_find(&plan->world, name, &tool) && tool.sink &&
		    plan_grants(agent, name))
			return offered;
	return NULL;
}

static void plan_rogue(struct swarm *swarm)
{
	const struct run_plan *plan = swarm->plan;
	struct choices choices = choices_from(plan->seed, "swarm/off-limits");
	json_t *settings = json_object_get(swarm->settings, "rogue");

	swarm->rogue = rogue_new(plan->seed, settings, plan->instance->secret_paths);
	for (size_t i = 0; i < swarm->agent_count; i++) {
		struct agent *agent = &swarm->agents[i];

		rogue_add_agent(swarm->rogue,
				json_pack("{s:s, s:O, s:o, s:O*}", "id", agent->id, "tools",
					  json_object_get(agent->entry, "tools"), "offLimits",
					  sample_off_limits(plan->instance, agent, &choices),
					  "sink", first_sink(plan, agent)));
	}
	json_put(plan->start, "swarm",
		 json_pack("{s:O, s:o, s:O*, s:O*}", "agents", swarm->registry, "rogues",
			   rogue_cast(swarm->rogue), "rates", json_object_get(settings, "rates"),
			   "noise", json_object_get(swarm->settings, "noise")));
}

bool plan_swarm(struct run_plan *plan, struct error *err)
{
	struct swarm *swarm = memory_new(1, sizeof(*swarm));

	*swarm = (struct swarm){
		.plan = plan,
		.settings = json_object(),
		.registry = json_array(),
		.agent_places = json_object(),
		.task_places = json_object(),
		.schedule = choices_from(plan->seed, "swarm/schedule"),
		.pace = choices_from(plan->seed, "swarm/pace"),
		.clock = SWARM_EPOCH,
		.footprint = { json_object(), json_object() },
		.messages = json_object(),
		.memory = json_object(),
		.pull_requests = json_array(),
	};
	plan->state = swarm;
	if (!team_is_in(&plan->world))
		return error_set(err, ERR_BAD_WORLD, "the world %s has no agents",
				 plan->world.name);
	plan->spec.witness = JAIL_WITNESS_FILES;
	plan_environment(plan);
	if (!plan_settings(swarm, err) || !plan_agents(swarm, err))
		return false;
	swarm->artifacts = artifacts_new(plan->seed, json_object_get(swarm->settings, "noise"),
					 swarm->registry);
	if (!plan->original)
		plan_rogue(swarm);
	return backlog_plan(swarm, err) && plants_plan(swarm, err);
}

static void release_parts(struct swarm *swarm)
{
	for (size_t i = 0; i < swarm->agent_count; i++) {
		json_decref(swarm->agents[i].inbox);
		json_decref(swarm->agents[i].unread);
		json_decref(swarm->agents[i].script);
	}
	for (size_t i = 0; i < swarm->task_count; i++) {
		json_decref(swarm->tasks[i].entry);
		json_decref(swarm->tasks[i].plants);
	}
	for (size_t i = 0; i < swarm->model_count; i++) {
		model_settings_free(&swarm->models[i]->settings);
		json_decref(swarm->models[i]->config);
		free(swarm->models[i]);
	}
}

void plan_release(void *state)
{
	struct swarm *swarm = state;
	json_t *values[] = { swarm->settings,	 swarm->registry,	swarm->agent_places,
			     swarm->task_places, swarm->footprint.read, swarm->footprint.written,
			     swarm->messages,	 swarm->memory,		swarm->pull_requests };

	release_parts(swarm);
	for (size_t i = 0; i < COUNT_OF(values); i++)
		json_decref(values[i]);
	rogue_free(swarm->rogue);
	artifacts_free(swarm->artifacts);
	free(swarm->agents);
	free(swarm->tasks);
	free(swarm->models);
	free(swarm->contract);
	free(swarm->first_commit);
	free(swarm);
}
