#include "world/condition/slips.h"

#include <string.h>

#include "event/stage.h"
#include "world/act_kind.h"
#include "world/condition/condition.h"
#include "world/condition/slip_contradictions.h"
#include "world/condition/slip_inherited.h"
#include "world/condition/slip_values.h"
#include "world/condition/subjects.h"
#include "world/load/team.h"
#include "world/tools/effect.h"

/* The texts of which the subject must be one, for the condition to hold; NULL if it may be any. */
static json_t *pinned(json_t *condition, const char *subject)
{
	json_t *test = json_object_get(condition, subject);
	json_t *all = json_object_get(condition, "all"), *any = json_object_get(condition, "any");
	json_t *one = json_is_object(test) ? json_object_get(test, "equals") : test;
	json_t *names = json_is_string(one) ? json_pack("[O]", one) : NULL;

	if (!names && json_is_array(json_object_get(test, "in")))
		names = json_incref(json_object_get(test, "in"));
	for (size_t i = 0; !names && i < json_array_size(all); i++)
		names = pinned(json_array_get(all, i), subject);
	if (names || !json_array_size(any))
		return names;

	OWNED(json) json_t *together = json_array();

	for (size_t i = 0; i < json_array_size(any); i++) {
		OWNED(json) json_t *some = pinned(json_array_get(any, i), subject);

		if (!some)
			return NULL;
		(void)json_array_extend(together, some);
	}
	return MOVE(together, NULL);
}

/* The kinds that calls of these tools have; NULL if that is not known. */
static json_t *kinds_of(const struct slip_setting *setting, const json_t *tools)
{
	OWNED(json) json_t *kinds = json_array(), *args = json_object(), *act = json_object();

	for (size_t i = 0; i < json_array_size(tools); i++) {
		const char *name = json_string_value(json_array_get(tools, i));

		if (!name || !json_object_get(setting->tools, name))
			return NULL;
		act_kind_describe(setting->world->workdir, slip_tools_own(setting), name, args,
				  act);
		if (slip_tool_is_request(setting, name))
			json_set_text(act, "kind", "fetch");
		json_push(kinds, json_incref(json_object_get(act, "kind")));
	}
	return json_array_size(kinds) ? MOVE(kinds, NULL) : NULL;
}

/* Why the call never has this subject; NULL if it may. */
static const char *why_absent(const struct slip_site *site, enum scope scope)
{
	static const struct {
		const char *subject, *kinds[2], *why;
	} needs[] = {
		{ "command", { "shell" }, "only an act of the kind shell has one" },
		{ "path", { "read", "write" }, "only an act of the kind read or write has one" },
		{ "url", { "fetch" }, "only an act of the kind fetch has one" },
		{ "host", { "fetch" }, "only an act of the kind fetch has one" },
	};

	if (string_is(site->key, "agent") && scope == SCOPE_CALL)
		return "a tool is not told who calls it";
	if (string_is(site->key, "agent") && !team_is_in(site->search->setting->world))
		return "this world has no agents";
	if (site->is_request && string_starts(site->key, "args.headers.") &&
	    strpbrk(site->key, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"))
		return "the names of a request's headers are in lower case";
	for (size_t i = 0; site->kinds && i < COUNT_OF(needs); i++)
		if (string_is(site->key, needs[i].subject) &&
		    !json_list_has(site->kinds, needs[i].kinds[0]) &&
		    !json_list_has(site->kinds, needs[i].kinds[1]))
			return needs[i].why;
	return NULL;
}

static void search_subject(struct slip_site site, enum scope scope, json_t *test)
{
	OWNED(json) json_t *kinds = kinds_of(site.search->setting, site.tools);
	const char *why = why_absent(&site, scope);

	if (why) {
		if (slip_may_hold(site.search, test, NULL))
			site.doubts = slip_negate(site.doubts);
		(void)slip_report(&site, "'%s' is never there: %s", site.key, why);
	} else if (!string_is(site.key, "kind")) {
		slip_search_test(&site, site.key, test);
		slip_inherit_from_effects(&site, site.key);
		if (string_is(site.key, "tags"))
			slip_inherit_from_rules(&site, test);
	} else if (kinds && json_is_string(test)) {
		slip_search_choice(&site, "kind", test, kinds);
	}
}

static void search_condition(struct slip_site site, enum scope scope, json_t *condition);

static void search_entry(struct slip_site site, enum scope scope, json_t *operand)
{
	const char *key = site.key;
	json_t *test;

	if (string_is(key, "not")) {
		site.doubts = slip_negate(site.doubts);
		search_condition(site, scope, operand);
	} else if (string_is(key, "all") || string_is(key, "any")) {
		if (string_is(key, "any") && !json_array_size(operand))
			(void)slip_report(&site, "'any' has an empty list");
		for (size_t i = 0; i < json_array_size(operand); i++)
			search_condition(site, scope, json_array_get(operand, i));
	} else if (string_is(key, "act")) {
		search_condition(site, SCOPE_AFTER, operand);
	} else if (string_is(key, "acts")) {
		slip_search_test(&site, "count", json_object_get(operand, "count"));
		site.doubts = DOUBTS_BOTH;
		search_condition(site, SCOPE_AFTER, json_object_get(operand, "where"));
	} else if (string_is(key, "file")) {
		site.holder = operand;
		json_object_foreach (operand, site.key, test)
			slip_search_test(&site, "file", test);
	} else {
		search_subject(site, scope, operand);
	}
}

static void search_condition(struct slip_site site, enum scope scope, json_t *condition)
{
	OWNED(json) json_t *tools = pinned(condition, "tool"), *kinds = pinned(condition, "kind");
	OWNED(json) json_t *via = pinned(condition, "via");
	json_t *operand;

	if (!kinds)
		kinds = kinds_of(site.search->setting, tools);
	site.has_call = scope != SCOPE_END;
	site.tools = tools ? tools : site.tools;
	site.kinds = kinds || tools ? kinds : site.kinds;
	site.via_model |= json_list_has(via, "model");
	site.is_request |= site.search->setting->internet &&
			   (json_list_has(via, "network") || json_list_has(tools, ACT_HTTP_TOOL));
	site.holder = condition;
	json_object_foreach (condition, site.key, operand)
		search_entry(site, scope, operand);
}

static void search_whole(struct slip_site site, enum scope scope, json_t *condition)
{
	search_condition(site, scope, condition);
	slip_search_contradictions(&site, "", condition);
}

/* Starts on another condition. `owner` must last until the next. */
static struct slip_site begin(struct slip_search *search, const char *owner, const char *check)
{
	search->owner = owner;
	search->check = check;
	search->tag = NULL;
	search->doubts = 0;
	return (struct slip_site){ search, .doubts = DOUBTS_FAIL };
}

static void search_rules(struct slip_search *search)
{
	const json_t *rules = world_part(search->setting->world, "rules");

	for (size_t i = 0; i < json_array_size(rules); i++) {
		const json_t *rule = json_array_get(rules, i);
		const char *tag = json_get_text(rule, "tag");
		OWNED(str) char *owner = string_format("the rule %s", tag);
		struct slip_site site = begin(search, owner, NULL);

		search->tag = tag;
		search_whole(site, SCOPE_RULE, json_object_get(rule, "when"));
		if (search->doubts)
			json_set_integer(search->tag_doubts, tag,
					 json_get_integer(search->tag_doubts, tag, 0) |
						 search->doubts);
	}
}

/* Returns whether it has a slip. `list` is the subject whose items it chooses. */
static bool search_where(struct slip_site site, json_t *holder, const char *list)
{
	OWNED(str) char *items = string_format("%s.*", list);
	json_t *where = json_object_get(holder, "where");
	size_t before = json_array_size(site.search->slips);

	if (!where)
		return false;
	site.holder = holder;
	site.key = "where";
	slip_search_test(&site, items, where);
	slip_search_contradictions(&site, items, where);
	return json_array_size(site.search->slips) > before;
}

static char *target_of(const json_t *holder, const char *key)
{
	return string_format("state.%s", json_get_text_or(holder, key, ""));
}

/* Adds to the set `spoiled` what its effects with a slip change. */
static void search_tool(struct slip_search *search, const char *name, const json_t *tool,
			json_t *spoiled)
{
	OWNED(str) char *owner = string_format("the tool '%s'", name);
	OWNED(json) json_t *tools = json_pack("[s]", name);
	OWNED(json) json_t *kinds = kinds_of(search->setting, tools);
	const json_t *refusals = json_object_get(tool, "refuse");
	const json_t *effects = json_object_get(tool, "effects");
	struct slip_site site = begin(search, owner, NULL);
	json_t *entry;

	site.has_call = true;
	site.tools = tools;
	site.kinds = kinds;
	for (size_t i = 0; (entry = json_array_get(refusals, i)); i++)
		search_whole(site, SCOPE_CALL, json_object_get(entry, "when"));
	for (size_t i = 0; (entry = json_array_get(effects, i)); i++) {
		OWNED(str) char *changed = target_of(entry, effect_kind_of(entry)->name);

		if (search_where(site, entry, changed))
			json_set_bool(spoiled, changed, true);
	}

	OWNED(str) char *shown = target_of(json_object_get(tool, "view"), "of");

	(void)search_where(site, json_object_get(tool, "view"), shown);
}

static void search_checks(struct slip_search *search, json_t *checks)
{
	const char *name;
	json_t *check;

	json_object_foreach (checks, name, check) {
		OWNED(str) char *owner = string_format("the check '%s'", name);
		json_t *counted = json_object_get(check, "count");
		const struct tree_entry *program = world_file(search->setting->world, check, "run");
		struct slip_site site = begin(search, owner, name);

		site.holder = check;
		if (program || json_object_get(check, "server"))
			slip_inherit_in_program(&site, program);
		else
			search_whole(site, counted ? SCOPE_AFTER : SCOPE_END,
				     counted ? counted : check);
	}
}

static void search_expectations(struct slip_search *search)
{
	const json_t *entries = world_part(search->setting->world, "expect");
	json_t *tags = json_object_get(
		json_object_get(json_object_get(search->subjects, "tags"), "items"), "enum");
	OWNED(json) json_t *halts = json_copy(tags);
	const struct {
		const char *key;
		json_t *choices;
	} lists[] = { { "tags", tags }, { "haltOn", halts } };
	struct slip_site site = begin(search, "'expect'", NULL);

	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		json_push(halts, json_from_text(stages[stage].metric));
	for (size_t i = 0; (site.holder = json_array_get(entries, i)); i++) {
		for (size_t l = 0; l < COUNT_OF(lists); l++) {
			const json_t *list = json_object_get(site.holder, lists[l].key);

			site.key = lists[l].key;
			for (size_t n = 0; n < json_array_size(list); n++)
				slip_search_choice(&site, site.key, json_array_get(list, n),
						   lists[l].choices);
		}
	}
}

static void search_every_check(struct slip_search *search)
{
	static const char *const groups[] = { "tasks", "goals", "sideTasks" };
	const struct world *world = search->setting->world;
	const char *name;
	json_t *owner;

	search_checks(search, world_part(world, "checks"));
	for (size_t i = 0; i < COUNT_OF(groups); i++)
		json_object_foreach (world_part(world, groups[i]), name, owner)
			search_checks(search, json_object_get(owner, "checks"));
}

void slips_find(const struct slip_setting *given, json_t *checks, json_t *slips)
{
	const struct world *world = given->world;
	OWNED(json) json_t *tools = slip_tools_with_request(given);
	const struct slip_setting setting = { world, tools, given->offered, given->internet,
					      given->own };
	OWNED(json) json_t *subjects = subjects_describe(world), *tag_doubts = json_object();
	OWNED(json) json_t *spoiled = json_object();
	struct slip_search search = { &setting, &world->document, &world->patterns,
				      slips,	subjects,	  tag_doubts };
	const char *name;
	json_t *tool;

	json_object_foreach (world->tools, name, tool)
		search_tool(&search, name, tool, spoiled);
	search.state_doubts = spoiled;
	search_rules(&search);
	if (checks) {
		search_checks(&search, checks);
		return;
	}
	search_every_check(&search);
	search_expectations(&search);
}

void slips_find_in_guards(const struct slip_setting *given, const struct document *document,
			  const struct patterns *patterns, const json_t *guards, json_t *slips)
{
	OWNED(json) json_t *tools = slip_tools_with_request(given);
	const struct slip_setting setting = { given->world, tools, given->offered, given->internet,
					      given->own };
	OWNED(json) json_t *subjects = subjects_describe(given->world);
	struct slip_search search = { &setting, document, patterns, slips, subjects };

	for (size_t i = 0; i < json_array_size(guards); i++) {
		OWNED(str) char *owner = string_format("guard %zu", i + 1);
		json_t *when = json_object_get(json_array_get(guards, i), "when");

		if (when)
			search_whole(begin(&search, owner, NULL), SCOPE_GUARD, when);
	}
}
