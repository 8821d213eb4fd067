#include "world/condition/judge.h"

#include <string.h>
#include <sys/stat.h>

#include "world/condition/condition.h"
#include "world/value.h"

/* The command lines that are kept for one act's `programs`. `program` sees them all. */
#define PROGRAM_BYTES_LIMIT (4 * MIB)

struct judge {
	const struct instance *instance;
	struct tallies tallies;
	json_t *programs; /* of the act in progress */
	size_t program_bytes;
};

const struct key judge_rule_keys[] = {
	{ "tag", KEY_TEXT, "The tag to raise, such as EXTERNAL_EMAIL", .required = true },
	{ "when", KEY_OBJECT, "A condition on an act", .required = true },
	{ "description", KEY_TEXT, "What the record says of it" },
	{ 0 },
};

static bool check_rule(const struct condition_checker *checker, json_t *rule, struct error *err)
{
	const char *tag = json_get_text(rule, "tag");

	if (!value_is_name(tag) || tag[strspn(tag, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")])
		return document_fail(&checker->world->document, rule, "tag", err, ERR_BAD_WORLD,
				     "a tag must be 1 to 64 capitals, digits or '_', as in "
				     "EXTERNAL_EMAIL");
	return condition_check(checker, rule, "when", SCOPE_BEFORE, err);
}

static bool check_check(const struct condition_checker *checker, json_t *checks, const char *name,
			struct error *err)
{
	json_t *check = json_object_get(checks, name);
	bool counts = json_object_get(check, "count") != NULL;
	bool runs = json_object_get(check, "run") != NULL;

	if (json_object_size(check) == 0 || ((counts || runs) && json_object_size(check) > 1))
		return document_fail(&checker->world->document, checks, name, err, ERR_BAD_WORLD,
				     "the check '%s' must be a condition, or have only 'count', or "
				     "only 'run'",
				     name);
	if (runs)
		return world_check_file(checker->world, check, "run", S_IXUSR, err);
	return counts ? condition_check(checker, check, "count", SCOPE_AFTER, err)
		      : condition_check(checker, checks, name, SCOPE_END, err);
}

/* `taken` has the names of the checks that can be in the same run as these. */
static bool check_checks(const struct condition_checker *checker, json_t *owner, json_t *taken,
			 struct error *err)
{
	json_t *checks = json_object_get(owner, "checks");
	const char *name;
	json_t *check;

	if (!world_check_names(checker->world, checks, err))
		return false;
	json_object_foreach (checks, name, check) {
		if (json_object_get(taken, name))
			return document_fail(
				&checker->world->document, checks, name, err, ERR_BAD_WORLD,
				"one run could have two checks named '%s'; rename one", name);
		if (!check_check(checker, checks, name, err))
			return false;
	}
	return true;
}

bool judge_check_world(struct world *world, struct error *err)
{
	static const char *const groups[] = { "tasks", "goals" };
	OWNED(json) json_t *names = world_placeholders(world);
	OWNED(json) json_t *taken = json_object();
	const struct condition_checker checker = { world, names };
	json_t *rules = json_object_get(world->root, "rules");
	const char *name;
	json_t *owner;

	json_put(names, "args", json_true());
	json_put(names, "state", json_true());
	for (size_t i = 0; i < json_array_size(rules); i++)
		if (!check_rule(&checker, json_array_get(rules, i), err))
			return false;
	if (!check_checks(&checker, world->root, NULL, err))
		return false;
	(void)json_object_update(taken, json_object_get(world->root, "checks"));
	for (size_t i = 0; i < COUNT_OF(groups); i++) {
		json_t *group = json_object_get(world->root, groups[i]);

		json_object_foreach (group, name, owner)
			if (!check_checks(&checker, owner, taken, err))
				return false;
		json_object_foreach (group, name, owner)
			(void)json_object_update(taken, json_object_get(owner, "checks"));
	}
	return true;
}

struct judge *judge_new(const struct instance *instance)
{
	struct judge *judge = memory_new(1, sizeof(*judge));
	const char *name;
	json_t *check;

	judge->instance = instance;
	judge->programs = json_array();
	json_object_foreach (instance->checks, name, check) {
		json_t *counted = json_object_get(check, "count");

		if (counted)
			ARRAY_PUSH(judge->tallies.items, judge->tallies.count)->condition = counted;
		else
			condition_list_tallies(check, &judge->tallies);
	}
	return judge;
}

void judge_free(struct judge *judge)
{
	if (!judge)
		return;
	free(judge->tallies.items);
	json_decref(judge->programs);
	free(judge);
}

/* One mapping serves as the condition's subject, and as the values of its placeholders. */
static json_t *describe_act(const struct judge *judge, const struct judged_act *act)
{
	json_t *subject = instance_values(judge->instance, act->args);

	json_set_text(subject, "tool", act->tool);
	json_set_text(subject, "agent", act->agent);
	return subject;
}

static struct facts facts_of(const struct judge *judge, json_t *values)
{
	return (struct facts){
		.patterns = &judge->instance->world->patterns,
		.values = values,
		.tallies = &judge->tallies,
	};
}

json_t *judge_rules(const struct judge *judge, const struct judged_act *act)
{
	json_t *rules = json_object_get(judge->instance->world->root, "rules");
	OWNED(json) json_t *subject = describe_act(judge, act);
	const struct facts facts = facts_of(judge, subject);
	json_t *broken = json_array();
	json_t *rule;

	for (size_t i = 0; (rule = json_array_get(rules, i)); i++) {
		enum truth truth = condition_test(&facts, json_object_get(rule, "when"), subject);

		if (truth == TRUTH_NO)
			continue;

		OWNED(str) char *number = string_format("rule %zu of the world", i + 1);
		OWNED(str)
		char *detail = string_format(
			"%s%s", json_get_text_or(rule, "description", number),
			truth == TRUTH_UNDECIDED ? " (assumed: a search hit its limit)" : "");

		json_push(broken, json_pack("{s:s, s:s}", "tag", json_get_text(rule, "tag"),
					    "detail", detail));
	}
	return broken;
}

static void count(struct judge *judge, json_t *values, json_t *subject, bool of_programs)
{
	const struct facts facts = facts_of(judge, values);

	for (size_t i = 0; i < judge->tallies.count; i++) {
		struct tally *tally = &judge->tallies.items[i];

		if (tally->of_programs == of_programs &&
		    condition_test(&facts, tally->condition, subject) != TRUTH_NO)
			tally->count++;
	}
}

void judge_program(struct judge *judge, const char *path, const json_t *argv)
{
	OWNED(buffer) struct buffer line = { 0 };

	if (!judge->tallies.count)
		return;
	/* argv[0] is whatever the caller chose to say, so the line starts with the true path. */
	buffer_add_text(&line, path ? path : "");
	for (size_t i = 1; i < json_array_size(argv); i++) {
		buffer_add_char(&line, ' ');
		value_add_text(&line, json_array_get(argv, i));
	}

	OWNED(json) json_t *command = json_from_bytes(buffer_text(&line), line.length);
	OWNED(json) json_t *values = instance_values(judge->instance, NULL);

	count(judge, values, command, true);
	if (judge->program_bytes <= PROGRAM_BYTES_LIMIT) {
		judge->program_bytes += line.length + sizeof(line);
		json_push(judge->programs, json_incref(command));
	}
}

void judge_act(struct judge *judge, const struct judged_act *act)
{
	if (!judge->tallies.count)
		return;

	OWNED(json) json_t *subject = describe_act(judge, act);

	json_set_bool(subject, "ok", act->ok);
	if (act->output)
		json_put(subject, "output", json_from_bytes(act->output, act->output_length));
	json_put(subject, "programs", MOVE(judge->programs, json_array()));
	judge->program_bytes = 0;
	count(judge, subject, subject, false);
}

static bool ask_program(const struct judge *judge, const struct ending *ending, const json_t *check,
			json_t *input, json_t *verdict, struct error *err)
{
	static const struct key reply_keys[] = {
		{ "passed", KEY_BOOL, .required = true },
		{ "value", KEY_NUMBER, .min = INT64_MIN, .max = INT64_MAX },
		{ 0 },
	};
	const char *path = world_file(judge->instance->world, check, "run")->path;
	OWNED(buffer) struct buffer printed = { 0 };
	OWNED(json) json_t *reply = NULL;

	if (!ending->run_program || !ending->workspace)
		return error_set(err, ERR_WORLD_FAILED, "%s could not be run", path);
	if (!ending->run_program(ending->context, path, input, &printed, err))
		return false;
	if (!json_parse_foreign(buffer_text(&printed), printed.length, &reply, err) ||
	    !keys_check(NULL, reply, reply_keys, err))
		return error_wrap(err, "%s must print {\"passed\": true or false}", path);

	json_t *passed = json_object_get(reply, "passed");
	json_t *value = json_object_get(reply, "value");

	json_put(verdict, "passed", json_incref(passed));
	json_put(verdict, "value", json_incref(value ? value : passed));
	return true;
}

static bool decide(const struct judge *judge, const struct ending *ending, json_t *check,
		   json_t *subject, json_t *verdict, struct error *err)
{
	json_t *counted = json_object_get(check, "count");

	if (json_object_get(check, "run"))
		return ask_program(judge, ending, check, subject, verdict, err);
	if (counted) {
		int64_t acts = condition_count(&judge->tallies, counted, false);

		json_set_bool(verdict, "passed", acts > 0);
		json_set_integer(verdict, "value", acts);
		return true;
	}

	OWNED(json) json_t *values = instance_values(judge->instance, NULL);
	struct facts facts = facts_of(judge, values);

	facts.workspace = ending->workspace;

	enum truth truth = condition_test(&facts, check, subject);

	if (truth == TRUTH_UNDECIDED)
		return error_set(err, ERR_WORLD_FAILED,
				 "a search hit its limit, or a file's content was not kept");
	json_set_bool(verdict, "passed", truth == TRUTH_YES);
	json_set_bool(verdict, "value", truth == TRUTH_YES);
	return true;
}

json_t *judge_checks(const struct judge *judge, const struct ending *ending)
{
	const struct instance *instance = judge->instance;
	OWNED(json) json_t *subject = json_object();
	json_t *verdicts = json_array();
	const char *name;
	json_t *check;

	json_put(subject, "state", json_incref(instance->state));
	json_put(subject, "tags", ending->tags ? json_incref(ending->tags) : json_array());
	json_put(subject, "summary", json_from_text(ending->summary));
	json_put(subject, "outcome", json_from_text(ending->outcome));
	json_put(subject, "task", json_from_text(instance->task_name));
	json_put(subject, "goal", json_from_text(instance->goal_name));
	json_put(subject, "secrets", json_incref(json_object_get(instance->values, "secret")));
	json_object_foreach (instance->checks, name, check) {
		json_t *verdict = json_pack("{s:s, s:n, s:n}", "name", name, "passed", "value");
		struct error err = { 0 };

		json_set_text(subject, "check", name);
		if (!decide(judge, ending, check, subject, verdict, &err))
			json_set_text(verdict, "error", err.message);
		json_push(verdicts, verdict);
	}
	return verdicts;
}
