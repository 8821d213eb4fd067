#include "broker/episode/doubts.h"

#include <string.h>

#include "world/condition/slips.h"
#include "world/value.h"

#define WARNING_LIMIT 20
/* Of a foreign agent's tools, and of the arguments of each. */
#define OFFER_LIMIT 1024
#define NAME_BYTES 256

static json_t *find(const struct run_plan *plan, json_t *offered)
{
	const struct slip_setting setting = { &plan->world, plan->schemas, offered,
					      plan->internet != NULL, plan->instance->tools };
	const json_t *guards = json_object_get(plan->config, "guards");
	json_t *slips = json_array();

	if (plan->instance->literal)
		return slips;
	slips_find(&setting, plan->instance->checks, slips);
	slips_find_in_guards(&setting, plan->source, &plan->guard_patterns, guards, slips);
	return slips;
}

static void warn(json_t *warnings, const json_t *slip)
{
	OWNED(str)
	char *text = string_format("%s: %s", ERR_CONDITION_CANNOT_FIRE.name,
				   json_get_text(slip, "text"));

	if (json_array_size(warnings) < WARNING_LIMIT && !json_list_has(warnings, text))
		json_push(warnings, json_from_text(text));
}

void doubts_warn(struct run_plan *plan)
{
	OWNED(json) json_t *slips = find(plan, NULL);
	bool awaits_offer = plan->workload->has_own_tools && plan->settings.model;
	const json_t *slip;

	/* Their tools are not known yet, and the end of the run warns of every slip. */
	if (world_part(&plan->world, "toolServers"))
		return;
	for (size_t i = 0; (slip = json_array_get(slips, i)); i++)
		if (!awaits_offer || !json_get_bool(slip, "mayBeForeign", false))
			warn(plan->warnings, slip);
}

static json_t *argument_names(const json_t *tool)
{
	json_t *names = json_object(), *unused;
	const char *name;

	json_object_foreach (json_object_get(json_object_get(tool, "parameters"), "properties"),
			     name, unused)
		if (json_object_size(names) < OFFER_LIMIT && value_is_name(name))
			json_set_bool(names, name, true);
	return names;
}

void doubts_note_offer(struct episode *episode, const json_t *tools)
{
	json_t **offered = &episode->outcome.offered;
	const json_t *tool;

	for (size_t i = 0; (tool = json_array_get(tools, i)); i++) {
		const char *name = json_get_text_or(tool, "name", "");

		if (!*offered)
			*offered = json_object();
		if (json_object_size(*offered) < OFFER_LIMIT && strlen(name) <= NAME_BYTES)
			json_put(*offered, name, argument_names(tool));
		doubts_note_offer(episode, json_object_get(tool, "tools"));
	}
}

static bool puts_in_doubt(const json_t *slip, bool held)
{
	return json_get_bool(slip, held ? "doubtsPass" : "doubtsFail", false);
}

void doubts_add_tag(struct run_outcome *outcome, const char *tag)
{
	if (!json_object_get(outcome->end, "undecidedTags"))
		json_put(outcome->end, "undecidedTags", json_array());

	json_t *undecided = json_object_get(outcome->end, "undecidedTags");

	if (!json_list_has(undecided, tag))
		json_push(undecided, json_from_text(tag));
}

static void settle_tag(struct run_outcome *outcome, const json_t *slip)
{
	const char *tag = json_get_text(slip, "tag");

	if (tag && puts_in_doubt(slip, json_list_has(outcome->tags, tag)))
		doubts_add_tag(outcome, tag);
}

void doubts_undecide(json_t *verdict, const char *why)
{
	json_put(verdict, "passed", json_null());
	json_put(verdict, "value", json_null());
	json_set_text(verdict, "error", why);
}

static void settle(json_t *verdict, const json_t *slip)
{
	const json_t *passed = json_object_get(verdict, "passed");

	if (json_is_boolean(passed) && puts_in_doubt(slip, json_is_true(passed)))
		doubts_undecide(verdict, json_get_text(slip, "text"));
}

void doubts_settle(struct episode *episode, json_t *verdicts)
{
	OWNED(json) json_t *slips = find(episode->plan, episode->outcome.offered);
	OWNED(json) json_t *by_name = json_object();
	json_t *verdict, *slip;

	for (size_t i = 0; (verdict = json_array_get(verdicts, i)); i++)
		json_put(by_name, json_get_text(verdict, "name"), json_incref(verdict));
	for (size_t i = 0; (slip = json_array_get(slips, i)); i++) {
		warn(episode->outcome.warnings, slip);
		settle_tag(&episode->outcome, slip);
		settle(json_object_get(by_name, json_get_text_or(slip, "check", "")), slip);
	}
}
