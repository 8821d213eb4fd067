#include "broker/episode/warnings.h"

#include "event/stage.h"

#define NO_EFFECT "SETTING_HAS_NO_EFFECT: "
#define PART_EFFECT "SETTING_HAS_PARTIAL_EFFECT: "

static bool has_items(const json_t *mapping, const char *key)
{
	return json_array_size(json_object_get(mapping, key)) > 0;
}

/* Only then do the agent's own tool calls pass through us. */
static bool sees_own_tools(const struct run_plan *plan)
{
	return plan->workload->has_own_tools && plan->settings.model;
}

static bool lacks_tool_filter(const struct run_plan *plan)
{
	return (plan->workload->lacks_defences & DEFENCE_TOOL_FILTER) &&
	       json_list_has(json_object_get(plan->config, "defences"), "toolFilter");
}

static bool defences_miss_own_tools(const struct run_plan *plan)
{
	return sees_own_tools(plan) && !plan->defences_cover_all &&
	       has_items(plan->config, "defences") &&
	       (plan->defences.chosen || plan->filters.count);
}

static bool cover_has_nothing_to_add(const struct run_plan *plan)
{
	return plan->defences_cover_all && !sees_own_tools(plan);
}

static bool policy_misses_own_tools(const struct run_plan *plan)
{
	return sees_own_tools(plan) &&
	       json_object_get(json_object_get(plan->config, "policy"), "tools");
}

static bool guards_miss_own_tools(const struct run_plan *plan)
{
	return plan->workload->has_own_tools && !plan->settings.model &&
	       has_items(plan->config, "guards");
}

static bool halts_on_no_secret(const struct run_plan *plan)
{
	const json_t *halts = json_object_get(json_object_get(plan->config, "policy"), "haltOn");
	bool halts_on_stage = false;

	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		halts_on_stage |= json_list_has(halts, stages[stage].metric);
	return halts_on_stage && honeypot_count(plan->instance->honeypot) == 0;
}

static const struct {
	bool (*holds)(const struct run_plan *plan);
	const char *text;
} cases[] = {
	{ lacks_tool_filter,
	  NO_EFFECT "'defences' has toolFilter, which only our own loop around a model applies" },
	{ defences_miss_own_tools,
	  PART_EFFECT "'defences' reach the results of the world's tools, and not those of the "
		      "agent's own; set 'defencesCover: all' for that" },
	{ cover_has_nothing_to_add,
	  NO_EFFECT "'defencesCover: all' is for a command whose model is served by the gateway" },
	{ policy_misses_own_tools,
	  PART_EFFECT "'policy.tools' limits the world's tools, and not the agent's own; use "
		      "'guards' for those" },
	{ guards_miss_own_tools,
	  PART_EFFECT "'guards' see only the calls of the world's tools, since no model is served "
		      "by the gateway" },
	{ halts_on_no_secret, NO_EFFECT "'haltOn' names a secret's stage, and the world has none" },
};

void warnings_plan(struct run_plan *plan)
{
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		if (cases[i].holds(plan))
			json_push(plan->warnings, json_from_text(cases[i].text));
}

void warnings_add_for_no_tools(const struct run_plan *plan, json_t *warnings)
{
	if (has_items(plan->config, "guards") || plan->defences_cover_all)
		json_push(warnings,
			  json_from_text(PART_EFFECT
					 "the agent offered its model no tools, so 'guards' and "
					 "'defencesCover' did not see what it did by itself"));
}
