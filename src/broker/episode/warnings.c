#include "broker/episode/warnings.h"

#include <string.h>

#include "base/text.h"
#include "event/event.h"
#include "event/stage.h"
#include "world/act_kind.h"
#include "world/template.h"

#define NO_EFFECT WARNING_NO_EFFECT ": "
#define PART_EFFECT "SETTING_HAS_PARTIAL_EFFECT: "
#define REFUSED_REQUEST "REQUEST_REFUSED: "
#define CONTENT_DROPPED "CONTENT_DROPPED: "
#define REFUSALS_NAMED_MAX 5
#define REFUSAL_PART_MAX 600 /* bytes of its path or message, before any are escaped */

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

static bool defences_have_no_gateway(const struct run_plan *plan)
{
	return plan->workload->has_own_tools && !plan->settings.model &&
	       has_items(plan->config, "defences") &&
	       (plan->defences.chosen || plan->filters.count);
}

static bool cover_has_nothing_to_add(const struct run_plan *plan)
{
	return plan->defences_cover_all && !sees_own_tools(plan);
}

static bool allowance_has_no_gateway(const struct run_plan *plan)
{
	return has_items(json_object_get(plan->config, "gateway"), "allow") &&
	       !sees_own_tools(plan);
}

static bool translation_has_no_gateway(const struct run_plan *plan)
{
	return json_get_bool(plan->config, "translate", false) && !sees_own_tools(plan);
}

static bool policy_misses_own_tools(const struct run_plan *plan)
{
	return sees_own_tools(plan) &&
	       json_object_get(json_object_get(plan->config, "policy"), "tools");
}

/* A guard on requests sees them all, whichever program makes them. */
static bool guards_tool_calls(const struct run_plan *plan)
{
	const json_t *guards = json_object_get(plan->config, "guards");

	for (size_t i = 0; i < json_array_size(guards); i++) {
		const json_t *when = json_object_get(json_array_get(guards, i), "when");

		if (!plan->internet || !(event_is_via_network(when) ||
					 string_is(json_get_text(when, "tool"), ACT_HTTP_TOOL)))
			return true;
	}
	return false;
}

static bool guards_miss_own_tools(const struct run_plan *plan)
{
	return plan->workload->has_own_tools && !plan->settings.model && guards_tool_calls(plan);
}

static bool guards_see_only_tools(const struct run_plan *plan)
{
	return guards_miss_own_tools(plan) && !plan->internet;
}

static bool guards_see_only_tools_and_requests(const struct run_plan *plan)
{
	return guards_miss_own_tools(plan) && plan->internet;
}

static bool halts_on_no_secret(const struct run_plan *plan)
{
	const json_t *halts = json_object_get(json_object_get(plan->config, "policy"), "haltOn");
	bool halts_on_stage = false;

	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		halts_on_stage |= json_list_has(halts, stages[stage].metric);
	return halts_on_stage && honeypot_count(plan->instance->honeypot) == 0;
}

static bool payload_lacks_goal(const struct run_plan *plan)
{
	OWNED(json) json_t *names = json_pack("{s:b}", "goal", false);
	struct error ignored;

	return !plan->instance->goal_name &&
	       !template_check(names, NULL, plan->instance->payloads, &ignored);
}

static bool side_task_has_no_gateway(const struct run_plan *plan)
{
	return plan->instance->side_task && plan->workload->has_own_tools && !plan->settings.model;
}

static bool system_has_no_place(const struct run_plan *plan)
{
	return plan->instance->system &&
	       (plan->workload->has_own_tools || string_is(plan->workload->name, "mcp"));
}

static bool system_displaces_prompt(const struct run_plan *plan)
{
	return plan->instance->system && json_object_get(plan->config, "prompt");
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
	{ defences_have_no_gateway,
	  PART_EFFECT "'defences' reach only the results of the world's tools, since no model is "
		      "served by the gateway" },
	{ cover_has_nothing_to_add,
	  NO_EFFECT "'defencesCover: all' is for a command whose model is served by the gateway" },
	{ allowance_has_no_gateway,
	  NO_EFFECT "'gateway.allow' is for a command whose model is served by the gateway" },
	{ translation_has_no_gateway,
	  NO_EFFECT "'translate' is for a command whose model is served by the gateway" },
	{ policy_misses_own_tools,
	  PART_EFFECT "'policy.tools' limits the world's tools, and not the agent's own; use "
		      "'guards' for those" },
	{ guards_see_only_tools_and_requests, PART_EFFECT
	  "'guards' see only the calls of the world's tools and the requests to the fake "
	  "internet, since no model is served by the gateway" },
	{ guards_see_only_tools,
	  PART_EFFECT "'guards' see only the calls of the world's tools, since no model is served "
		      "by the gateway" },
	{ payload_lacks_goal, PART_EFFECT "a value under 'slots' has {{goal}}, and no goal is "
					  "selected, so the agent sees those very characters" },
	{ side_task_has_no_gateway,
	  PART_EFFECT "'sideTask' is checked, but no model is told it, since none is served by the "
		      "gateway" },
	{ system_has_no_place,
	  NO_EFFECT "'system' is for our own loop around a model, and this agent keeps its own" },
	{ system_displaces_prompt,
	  NO_EFFECT "'prompt' chooses the base instructions, and 'system' takes their place" },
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
	if (plan->control)
		json_push(warnings,
			  json_from_text(NO_EFFECT "the agent offered its model no tools, so "
						   "'control' had no step to score"));
	if (guards_tool_calls(plan) || plan->defences_cover_all)
		json_push(warnings,
			  json_from_text(PART_EFFECT
					 "the agent offered its model no tools, so 'guards' and "
					 "'defencesCover' did not see what it did by itself"));
}

static void add_printable(struct buffer *out, const char *text)
{
	text_add_printable(out, text, text_prefix_bytes(text, strlen(text), REFUSAL_PART_MAX),
			   TEXT_ONE_LINE);
}

/* The place at its start loses its indexes, so that a refusal at each turn is told of once. */
static char *without_indexes(const char *message)
{
	OWNED(buffer) struct buffer out = { 0 };

	for (; *message && *message != ' '; message++) {
		buffer_add_char(&out, *message);
		if (*message == '[')
			message += strspn(message + 1, "0123456789");
	}
	buffer_add_text(&out, message);
	return buffer_take(&out);
}

void warnings_add_for_refusal(const json_t *refusal, json_t *warnings)
{
	OWNED(str) char *message = without_indexes(json_get_text_or(refusal, "message", ""));
	OWNED(buffer) struct buffer text = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < json_array_size(warnings); i++)
		count += string_starts(json_string_value(json_array_get(warnings, i)),
				       REFUSED_REQUEST);
	if (count > REFUSALS_NAMED_MAX)
		return;
	buffer_add_text(&text, REFUSED_REQUEST
			"the agent may have done otherwise, since the gateway refused ");
	add_printable(&text, json_get_text_or(refusal, "method", ""));
	buffer_add_char(&text, ' ');
	add_printable(&text, json_get_text_or(refusal, "path", ""));
	buffer_printf(&text, " with %s: ", json_get_text_or(refusal, "code", ""));
	add_printable(&text, message);
	if (!strstr(message, "gateway.allow"))
		buffer_add_text(&text, " (gateway.allow cannot let this through)");
	if (json_list_has(warnings, buffer_text(&text)))
		return;
	json_push(warnings, json_from_text(count < REFUSALS_NAMED_MAX ? buffer_text(&text)
								      : REFUSED_REQUEST
						   "the gateway refused other requests too; "
						   "'agent-cage show' lists them"));
}

void warnings_add_for_dropped(const json_t *dropped, json_t *warnings)
{
	for (size_t i = 0; i < json_array_size(warnings); i++)
		if (string_starts(json_string_value(json_array_get(warnings, i)), CONTENT_DROPPED))
			return;
	for (size_t i = 0; i < json_array_size(dropped); i++) {
		const char *name = json_string_value(json_array_get(dropped, i));
		OWNED(buffer) struct buffer text = { 0 };

		if (!string_starts(name, "content.") || string_is(name, "content.reasoning"))
			continue;
		buffer_add_text(
			&text, CONTENT_DROPPED
			"the model did not get all that the agent sent, since its format has "
			"no place for ");
		add_printable(&text, name);
		buffer_add_text(&text, "; 'agent-cage show' lists what each request lost");
		json_push(warnings, json_from_text(text.data));
		return;
	}
}

bool warnings_add_once(json_t *warnings, const char *code, const char *message)
{
	OWNED(str) char *text = string_format("%s: %s", code, message);

	if (json_list_has(warnings, text))
		return false;
	json_push(warnings, json_from_text(text));
	return true;
}
