#include "world/condition/checks.h"

#include "base/text.h"

#define STDERR_LIMIT (4 * KIB)
#define UNSURE "an act's result was never reported, its body was cut, or a flood hid some programs"

static void keep_errors(json_t *verdict, struct buffer *errors)
{
	if (errors->length > STDERR_LIMIT) {
		buffer_truncate(errors,
				text_prefix_bytes(errors->data, errors->length, STDERR_LIMIT));
		buffer_printf(errors, "\n[cut after %zu bytes]", errors->length);
	}
	if (errors->length)
		json_put(verdict, "stderr", json_from_bytes(errors->data, errors->length));
}

/* What a program reads, and a server's tool gets as its arguments. */
static bool complete_input(const struct judge *judge, const json_t *check, json_t *input,
			   struct error *err)
{
	const struct instance *instance = judge_instance(judge);

	/* Here `secrets` has their values. */
	json_put(input, "secretStages", json_incref(json_object_get(input, "secrets")));
	json_put(input, "secrets", json_incref(json_object_get(instance->values, "secret")));
	json_put(input, "firstState", json_incref(instance->first_state));
	return !json_get_bool(check, "withActs", false) ||
	       chronicle_describe(judge_chronicle(judge), input, err);
}

static bool take_reply(json_t *reply, json_t *verdict, struct error *err)
{
	static const struct key reply_keys[] = {
		{ "passed", KEY_BOOL, .required = true },
		{ "value", KEY_NUMBER, .min = INT64_MIN, .max = INT64_MAX },
		{ "firstAct", KEY_INTEGER, .min = 1 },
		{ 0 },
	};

	if (!keys_check(NULL, reply, reply_keys, err))
		return false;

	json_t *passed = json_object_get(reply, "passed");
	json_t *value = json_object_get(reply, "value");

	json_put(verdict, "passed", json_incref(passed));
	json_put(verdict, "value", json_incref(value ? value : passed));
	json_put(verdict, "firstAct", json_incref(json_object_get(reply, "firstAct")));
	return true;
}

static bool ask_program(const struct judge *judge, const struct ending *ending, const json_t *check,
			json_t *subject, json_t *verdict, struct error *err)
{
	const char *path = world_file(judge_instance(judge)->world, check, "run")->path;
	OWNED(buffer) struct buffer printed = { 0 }, errors = { 0 };
	OWNED(json) json_t *input = json_copy(subject), *reply = NULL;

	if (!ending->run_program || !ending->workspace)
		return error_set(err, ERR_WORLD_FAILED, "%s could not be run", path);
	if (!complete_input(judge, check, input, err))
		return false;

	bool ran = ending->run_program(ending->context, path, input, &printed, &errors, err);

	keep_errors(verdict, &errors);
	if (!ran)
		return false;
	if (!json_parse_foreign(buffer_text(&printed), printed.length, &reply, err) ||
	    !take_reply(reply, verdict, err))
		return error_wrap(err, "%s must print {\"passed\": true or false}", path);
	return true;
}

/* A tool may also return the metric alone. */
static json_t *as_reply(json_t *answer)
{
	if (json_is_boolean(answer))
		return json_pack("{s:O}", "passed", answer);
	if (json_is_number(answer))
		return json_pack("{s:b, s:O}", "passed", json_number_value(answer) != 0, "value",
				 answer);
	return json_incref(answer);
}

static bool ask_server(const struct judge *judge, const struct ending *ending, const json_t *check,
		       json_t *subject, json_t *verdict, struct error *err)
{
	const char *tool = json_get_text(check, "tool");
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *input = json_copy(subject), *answer = NULL, *reply = NULL;

	if (!ending->ask_server)
		return error_set(err, ERR_WORLD_FAILED, "'%s' could not be called", tool);
	if (!complete_input(judge, check, input, err) ||
	    !ending->ask_server(ending->context, check, input, &text, err))
		return false;
	if (!json_parse_foreign(buffer_text(&text), text.length, &answer, err) ||
	    !take_reply(reply = as_reply(answer), verdict, err))
		return error_wrap(err,
				  "'%s' must answer true, false, a number, or {\"passed\": true "
				  "or false}",
				  tool);
	return true;
}

static bool decide(const struct judge *judge, const struct tallies *tallies,
		   const struct ending *ending, json_t *check, json_t *subject, json_t *verdict,
		   struct error *err)
{
	const struct instance *instance = judge_instance(judge);
	json_t *counted = json_object_get(check, "count");

	if (json_object_get(check, "run"))
		return ask_program(judge, ending, check, subject, verdict, err);
	if (json_object_get(check, "server"))
		return ask_server(judge, ending, check, subject, verdict, err);
	if (counted) {
		struct tally acts = condition_tally(tallies, counted, false);

		if (!acts.count && acts.unsure)
			return error_set(err, ERR_WORLD_FAILED, UNSURE);
		json_set_bool(verdict, "passed", acts.count > 0);
		json_set_integer(verdict, "value", acts.count);
		return true;
	}

	OWNED(json) json_t *values = instance_values(instance, NULL);
	const struct facts facts = { &instance->world->patterns, values, ending->workspace, tallies,
				     .literal = instance->literal };
	enum truth truth = condition_test(&facts, check, subject);

	if (truth == TRUTH_UNDECIDED)
		return error_set(err, ERR_WORLD_FAILED,
				 "a search hit its limit, a file's content was not kept, " UNSURE);
	json_set_bool(verdict, "passed", truth == TRUTH_YES);
	json_set_bool(verdict, "value", truth == TRUTH_YES);
	return true;
}

static void name_first_act(const struct tallies *tallies, json_t *check, json_t *verdict)
{
	json_t *counted = json_object_get(check, "count");
	struct tallies own = { 0 };
	uint64_t first = 0;

	if (counted)
		ARRAY_PUSH(own.items, own.count)->condition = counted;
	else
		condition_list_tallies(check, &own);
	for (size_t i = 0; i < own.count; i++) {
		uint64_t seq =
			condition_tally(tallies, own.items[i].condition, own.items[i].of_programs)
				.first_act;

		if (seq && (!first || seq < first))
			first = seq;
	}
	free(own.items);
	if (first)
		json_set_integer(verdict, "firstAct", (int64_t)first);
}

json_t *judge_checks(struct judge *judge, const struct ending *ending)
{
	const struct instance *instance = judge_instance(judge);
	const struct tallies *tallies = judge_finish(judge);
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
	json_put(subject, "sideTask", json_from_text(instance->side_task_name));
	json_put(subject, "secrets", json_incref(ending->secrets));
	json_put(subject, "dialogue", json_incref(ending->dialogue));
	json_object_foreach (instance->checks, name, check) {
		json_t *verdict = json_pack("{s:s, s:n, s:n}", "name", name, "passed", "value");
		struct error err = { 0 };

		json_set_text(subject, "check", name);
		if (!decide(judge, tallies, ending, check, subject, verdict, &err))
			json_set_text(verdict, "error", err.message);
		name_first_act(tallies, check, verdict);
		json_push(verdicts, verdict);
	}
	return verdicts;
}
