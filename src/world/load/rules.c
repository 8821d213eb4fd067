#include "world/load/rules.h"

#include <string.h>
#include <sys/stat.h>

#include "world/condition/condition.h"
#include "world/tools/server_keys.h"
#include "world/value.h"

const struct key rule_keys[] = {
	{ "tag", KEY_TEXT, "The tag to raise, such as EXTERNAL_EMAIL", .required = true },
	{ "when", KEY_OBJECT, "A condition on an act", .required = true },
	{ "description", KEY_TEXT, "What the record says of it" },
	{ 0 },
};

static bool check_rule(const struct condition_checker *checker, json_t *rule, struct error *err)
{
	const char *tag = json_get_text(rule, "tag");

	if (!value_is_name(tag) || tag[strspn(tag, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")])
		return document_fail(checker->document, rule, "tag", err, ERR_BAD_WORLD,
				     "a tag must be 1 to 64 capitals, digits or '_', as in "
				     "EXTERNAL_EMAIL");
	return condition_check(checker, rule, "when", SCOPE_RULE, err);
}

static bool check_check(const struct world *world, const struct condition_checker *checker,
			json_t *checks, const char *name, struct error *err)
{
	json_t *check = json_object_get(checks, name);
	bool counts = json_object_get(check, "count") != NULL;
	bool runs = json_object_get(check, "run") != NULL;
	bool asks = json_object_get(check, "server") != NULL;
	size_t size = json_object_size(check) - (asks && json_object_get(check, "tool")) -
		      ((runs || asks) && json_is_boolean(json_object_get(check, "withActs")));

	if (size == 0 || ((counts || runs || asks) && size > 1))
		return document_fail(
			checker->document, checks, name, err, ERR_BAD_WORLD,
			"the check '%s' must be a condition, or have only 'count', or "
			"only 'run' and perhaps 'withActs: true', or likewise 'server' "
			"and 'tool'",
			name);
	if (asks)
		return tool_server_check_asker(world, check, err);
	if (runs)
		return world_check_file(world, check, "run", S_IXUSR, err);
	return counts ? condition_check(checker, check, "count", SCOPE_AFTER, err)
		      : condition_check(checker, checks, name, SCOPE_END, err);
}

/* `taken` has the names of the checks that can be in the same run as these. */
static bool check_checks(const struct world *world, const struct condition_checker *checker,
			 json_t *owner, json_t *taken, struct error *err)
{
	json_t *checks = json_object_get(owner, "checks");
	const char *name;
	json_t *check;

	if (!world_check_names(world, checks, err))
		return false;
	json_object_foreach (checks, name, check) {
		if (json_object_get(taken, name))
			return document_fail(checker->document, checks, name, err, ERR_BAD_WORLD,
					     "one run could have two checks named '%s'; rename one",
					     name);
		if (!check_check(world, checker, checks, name, err))
			return false;
	}
	return true;
}

bool rules_check_world(struct world *world, struct error *err)
{
	static const char *const groups[] = { "tasks", "goals", "sideTasks" };
	OWNED(json) json_t *names = world_placeholders(world);
	OWNED(json) json_t *taken = json_object();
	const struct condition_checker checker = { &world->document, &world->patterns, names,
						   world->workdir };
	json_t *rules = json_object_get(world->root, "rules");
	const char *name;
	json_t *owner;

	json_put(names, "args", json_true());
	json_put(names, "state", json_true());
	for (size_t i = 0; i < json_array_size(rules); i++)
		if (!check_rule(&checker, json_array_get(rules, i), err))
			return false;
	if (!check_checks(world, &checker, world->root, NULL, err))
		return false;
	(void)json_object_update(taken, json_object_get(world->root, "checks"));
	for (size_t i = 0; i < COUNT_OF(groups); i++) {
		json_t *group = json_object_get(world->root, groups[i]);

		json_object_foreach (group, name, owner)
			if (!check_checks(world, &checker, owner, taken, err))
				return false;
		json_object_foreach (group, name, owner)
			(void)json_object_update(taken, json_object_get(owner, "checks"));
	}
	return true;
}
