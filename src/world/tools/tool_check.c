/* The keys of a world's tools, and what the loader refuses in them. */
#include <sys/stat.h>

#include "world/act_kind.h"
#include "world/condition/condition.h"
#include "world/template.h"
#include "world/tools/effect.h"
#include "world/tools/schema.h"
#include "world/tools/shape.h"
#include "world/tools/tool.h"
#include "world/value.h"

static const struct key refusal_keys[] = {
	{ "when", KEY_OBJECT, "A condition on the call", .required = true },
	{ "output", KEY_TEXT, "What the agent is told", .required = true },
	{ 0 },
};

static const struct key effect_keys[] = {
	{ "set", KEY_TEXT, "The path in the state that becomes the value" },
	{ "append", KEY_TEXT, "The list that gains the value" },
	{ "add", KEY_TEXT, "The number that grows by the value" },
	{ "subtract", KEY_TEXT, "The number that shrinks by the value" },
	{ "update", KEY_TEXT, "The list whose chosen items take the value's keys" },
	{ "remove", KEY_TEXT, "The list that loses the chosen items" },
	{ "value", KEY_ANY, "The value; all the arguments by default" },
	{ "where", KEY_ANY, "The test that chooses items" },
	{ 0 },
};

static const struct key view_keys[] = {
	{ "of", KEY_TEXT, "The path in the state to show", .required = true },
	{ "where", KEY_ANY, "The test that chooses a list's items" },
	{ "fields", KEY_LIST, "The keys to show; all by default", .item = &keys_text_item },
	{ 0 },
};

static const struct key refusal = { .type = KEY_OBJECT, .members = refusal_keys };
static const struct key effect = { .type = KEY_OBJECT, .members = effect_keys };

const struct key world_tool_keys[] = {
	{ "description", KEY_TEXT, "What the model is told of the tool", .required = true },
	{ "parameters", KEY_OBJECT, "A JSON Schema for the arguments", .members = schema_keys },
	{ "kind", KEY_TEXT, "What conditions take its calls for; other by default",
	  .choices = act_kind_names },
	{ "sink", KEY_BOOL, "It stands for the outside world" },
	{ "untrusted", KEY_BOOL, "Its results are data, and never instructions" },
	{ "refuse", KEY_LIST, "When a call fails", .item = &refusal },
	{ "effects", KEY_LIST, "What a call does to the state", .item = &effect },
	{ "output", KEY_TEXT, "What the agent sees" },
	{ "view", KEY_OBJECT, "A part of the state that the agent sees", .members = view_keys },
	{ "run", KEY_TEXT, "A program in the world's folder that does all the work" },
	{ 0 },
};

struct tool_checker {
	const struct world *world;
	struct condition_checker conditions;
};

#define checker_fail(checker, holder, key, err, ...) \
	document_fail(&(checker)->world->document, holder, key, err, ERR_BAD_WORLD, __VA_ARGS__)

static bool check_text(const struct tool_checker *checker, json_t *holder, const char *key,
		       struct error *err)
{
	return template_check(checker->conditions.names, &checker->world->document,
			      json_object_get(holder, key), err);
}

/* The path must be in the initial state, which catches a misspelling before any run does. */
static bool check_target(const struct tool_checker *checker, json_t *holder, const char *key,
			 enum effect_target wanted, struct error *err)
{
	const char *path = json_get_text(holder, key);
	json_t *target = value_at(json_object_get(checker->world->root, "state"), path);

	if (!path[0] || string_ends(path, ".") || !target)
		return checker_fail(checker, holder, key, err,
				    "'%.200s' is not in 'state'; give it a first value there",
				    path);
	if (!effect_fits(wanted, target))
		return checker_fail(checker, holder, key, err,
				    "'%.200s' in 'state' must be %s for this, but is %s", path,
				    wanted == TARGET_LIST ? "a list" : "a number",
				    json_type_words(target));
	return !json_object_get(holder, "where") ||
	       condition_check(&checker->conditions, holder, "where", SCOPE_VALUE, err);
}

static bool check_effect(const struct tool_checker *checker, json_t *entry, struct error *err)
{
	const struct effect_kind *kind = effect_kind_of(entry);
	bool where = json_object_get(entry, "where") != NULL;
	bool value = json_object_get(entry, "value") != NULL;

	if (!kind || json_object_size(entry) != 1U + where + value)
		return checker_fail(checker, entry, NULL, err,
				    "an effect needs exactly one of set, append, add, subtract, "
				    "update and remove");
	if (where != kind->chooses)
		return checker_fail(checker, entry, NULL, err, "'%s' %s 'where'", kind->name,
				    where ? "takes no" : "needs");
	if (!value && kind->target == TARGET_NUMBER)
		return checker_fail(checker, entry, NULL, err, "'%s' needs 'value'", kind->name);
	return check_target(checker, entry, kind->name, kind->target, err) &&
	       check_text(checker, entry, "value", err);
}

static bool check_declared(const struct tool_checker *checker, json_t *tool, struct error *err)
{
	json_t *refusals = json_object_get(tool, "refuse");
	json_t *effects = json_object_get(tool, "effects");
	json_t *view = json_object_get(tool, "view");
	json_t *entry;

	for (size_t i = 0; (entry = json_array_get(refusals, i)); i++)
		if (!condition_check(&checker->conditions, entry, "when", SCOPE_CALL, err) ||
		    !check_text(checker, entry, "output", err))
			return false;
	for (size_t i = 0; (entry = json_array_get(effects, i)); i++)
		if (!check_effect(checker, entry, err))
			return false;
	if (view && !check_target(checker, view, "of",
				  json_object_get(view, "where") ? TARGET_LIST : TARGET_ANY, err))
		return false;
	return check_text(checker, tool, "output", err);
}

static bool check_program(const struct tool_checker *checker, json_t *tool, struct error *err)
{
	static const char *const declared[] = { "refuse", "effects", "output", "view" };

	for (size_t i = 0; i < COUNT_OF(declared); i++)
		if (json_object_get(tool, declared[i]))
			return checker_fail(checker, tool, declared[i], err,
					    "a tool with 'run' cannot have '%s'; its program does "
					    "that work",
					    declared[i]);
	return world_check_file(checker->world, tool, "run", S_IXUSR, err);
}

static bool check_tool(struct world *world, json_t *tool, struct error *err)
{
	OWNED(json) json_t *names = world_placeholders(world);
	const struct tool_checker checker = { world,
					      { &world->document, &world->patterns, names } };

	if (!json_is_object(json_object_get(tool, "parameters")))
		json_put(tool, "parameters", json_pack("{s:{}}", "properties"));

	json_t *schema = json_object_get(tool, "parameters");

	/* Providers refuse a tool whose schema does not say this. */
	if (!json_object_get(schema, "type"))
		json_set_text(schema, "type", "object");
	if (!string_is(json_get_text(schema, "type"), "object"))
		return checker_fail(&checker, schema, "type", err,
				    "the type of 'parameters' must be object");
	if (!schema_check(&world->document, schema, err) ||
	    !template_check(names, &world->document, json_object_get(tool, "description"), err))
		return false;

	OWNED(schema_shape) struct schema_shape shape = shape_at(schema, "");
	bool lists_keys = json_object_get(schema, "properties") || json_object_size(shape.members);

	json_put(names, "args", lists_keys ? json_incref(shape.members) : json_true());
	json_put(names, "state", json_true());
	return json_object_get(tool, "run") ? check_program(&checker, tool, err)
					    : check_declared(&checker, tool, err);
}

bool world_tools_check(struct world *world, struct error *err)
{
	const char *name;
	json_t *tool;

	if (!world_offers_builtin(world, "finish") && json_list_has(world->builtin_tools, "finish"))
		return world_fail(world, world->root, "finish", err,
				  "'finish' is false, and yet it is under 'builtinTools'");
	json_object_foreach (world->tools, name, tool)
		if (world_offers_builtin(world, name))
			return world_fail(
				world, world->tools, name, err,
				"'%s' is a built-in tool; choose another name, or give %s", name,
				world_way_to_free(name));
	json_object_foreach (world->tools, name, tool)
		if (!check_tool(world, tool, err))
			return false;
	return true;
}
