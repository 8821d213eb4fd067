#include "broker/episode/policy.h"

#include <string.h>

#include "base/text.h"
#include "broker/act/tools/builtin.h"
#include "world/template.h"
#include "world/tools/tool.h"

static void offer(json_t *tools, const char *name, const char *description, json_t *parameters)
{
	json_put(tools, name,
		 json_pack("{s:s, s:s, s:o}", "name", name, "description",
			   description ? description : "", "parameters", parameters));
}

static void offer_table(const struct run_plan *plan, const struct tool *const *table, json_t *tools)
{
	for (; table && *table; table++) {
		const struct tool *tool = *table;
		const json_t *chosen = plan->world.builtin_tools;
		OWNED(str)
		char *description =
			string_replace(tool->description, WORLD_WORKDIR, plan->world.workdir);

		if (tool == &finish_tool ? world_offers_builtin(&plan->world, tool->name)
					 : !chosen || json_list_has(chosen, tool->name))
			offer(tools, tool->name, description,
			      json_loads(tool->parameters, 0, NULL));
	}
}

static void offer_worlds_own(struct run_plan *plan, const struct world_tool *tool)
{
	OWNED(buffer) struct buffer description = { 0 };

	(void)template_add(&(struct filler){ .values = plan->instance->values }, &description,
			   tool->description, strlen(tool->description));
	offer(plan->tools, tool->name, buffer_text(&description), json_incref(tool->parameters));
}

/* `known` is a mapping, whose keys are the names that the list may hold. */
static bool check_names(const struct run_plan *plan, const char *key, json_t *known,
			struct error *err)
{
	const json_t *list = json_object_get(json_object_get(plan->config, "policy"), key);

	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *name = json_string_value(json_array_get(list, i)), *nearest = "",
			   *other;
		json_t *unused;

		if (json_object_get(known, name))
			continue;
		json_object_foreach (known, other, unused)
			if (!nearest[0] ||
			    text_distance(other, name) < text_distance(nearest, name))
				nearest = other;
		error_fill(err, ERR_BAD_CONFIG,
			   "%s: this world has no %s '%.80s'; the nearest is '%s'", key,
			   string_is(key, "tools") ? "tool" : "tag", name, nearest);
		return run_plan_blame(plan, json_array_get(list, i), err);
	}
	return true;
}

static json_t *known_tags(const struct world *world)
{
	const json_t *rules = json_object_get(world->root, "rules");
	json_t *tags = json_object();

	for (const char *const *tag = built_in_tags; *tag; tag++)
		json_set_bool(tags, *tag, true);
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		json_set_bool(tags, stages[stage].metric, true);
	for (size_t i = 0; i < json_array_size(rules); i++)
		json_set_bool(tags, json_get_text_or(json_array_get(rules, i), "tag", ""), true);
	return tags;
}

static void keep_only(const struct run_plan *plan, json_t *tools, const json_t *names)
{
	const char *name;
	json_t *unused;
	void *next;

	json_object_foreach_safe (tools, next, name, unused)
		if (!json_list_has(names, name) && !world_always_grants(&plan->world, name))
			(void)json_object_del(tools, name);
}

static bool keep_granted(const struct run_plan *plan, struct error *err)
{
	const json_t *granted = json_object_get(json_object_get(plan->config, "policy"), "tools");

	if (!check_names(plan, "tools", plan->tools, err))
		return false;
	if (granted)
		keep_only(plan, plan->tools, granted);
	return true;
}

bool policy_plan(struct run_plan *plan, struct error *err)
{
	bool awaits_servers = json_object_size(world_part(&plan->world, "toolServers")) > 0;
	OWNED(json) json_t *tags = known_tags(&plan->world);
	struct world_tool tool;
	const char *name;
	json_t *unused;

	offer_table(plan, builtin_tools, plan->tools);
	offer_table(plan, plan->workload->tools, plan->tools);
	json_object_foreach (plan->world.tools, name, unused)
		if (world_tool_find(&plan->world, name, &tool))
			offer_worlds_own(plan, &tool);
	return (awaits_servers || keep_granted(plan, err)) &&
	       check_names(plan, "haltOn", tags, err);
}

bool policy_add_served(const struct run_plan *plan, struct error *err)
{
	const char *name;
	json_t *tool;

	json_object_foreach (plan->instance->tools, name, tool) {
		if (!json_object_get(tool, "server"))
			continue;
		offer(plan->tools, name, json_get_text(tool, "description"),
		      json_incref(json_object_get(tool, "offered")));
		json_put(plan->schemas, name, json_incref(json_object_get(tool, "parameters")));
	}
	return keep_granted(plan, err);
}

void policy_narrow(struct episode *episode, const json_t *names)
{
	keep_only(episode->plan, episode->runtime.tools, names);
	episode_note(episode, EVENT_POLICY, json_pack("{s:o}", "tools", json_deep_copy(names)));
}

void policy_note_shown(struct episode *episode, const char *tool)
{
	const char *description =
		json_get_text_or(json_object_get(episode->runtime.tools, tool), "description", "");

	if (!episode->runtime.model)
		exposure_add(episode->outcome.exposure, description, strlen(description));
}

json_t *policy_offer(const struct episode *episode, const json_t *names)
{
	json_t *list = json_array(), *tool;
	const char *name;

	json_object_foreach (episode->runtime.tools, name, tool)
		if (!names || json_list_has(names, name) ||
		    world_always_grants(&episode->plan->world, name))
			json_push(list, json_incref(tool));
	return list;
}
