/* Orders of acts and programs that a whole run could not be made to give at will. */
#include <malloc.h>

#include "fixture.h"
#include "world/condition/guard.h"

/* Takes the list. */
static void require_tags(json_t *broken, const char *wanted)
{
	OWNED(buffer) struct buffer tags = { 0 };

	for (size_t i = 0; i < json_array_size(broken); i++)
		buffer_add_text(&tags, json_get_text(json_array_get(broken, i), "tag"));
	json_decref(broken);
	assert_string_equal(buffer_text(&tags), wanted);
}

static json_t *begin(struct fixture *fixture, uint64_t seq, const char *text)
{
	OWNED(json) json_t *act = yaml(text);

	return judge_begin(fixture->judge, seq, act);
}

static json_t *start(struct fixture *fixture, uint64_t seq, const char *program)
{
	return judge_witness(fixture->judge, seq, program, NULL);
}

static void require_metrics(struct fixture *fixture, const char *wanted)
{
	OWNED(json) json_t *verdicts = judge_checks(fixture->judge, &(struct ending){ 0 });
	OWNED(buffer) struct buffer values = { 0 };

	for (size_t i = 0; i < json_array_size(verdicts); i++) {
		buffer_add_text(&values, i ? " " : "");
		json_add_compact(&values, json_object_get(json_array_get(verdicts, i), "value"));
	}
	assert_string_equal(buffer_text(&values), wanted);
}

static void a_rule_on_programs_fires_once_for_each_act(void **state)
{
	OWNED(fixture) struct fixture fixture = { 0 };

	(void)state;
	open_fixture(&fixture, "rules: [{tag: A, when: {program: /id}}, "
			       "{tag: B, when: {program: /id, via: model}}, "
			       "{tag: C, when: {any: [command: id, program: /id]}}, "
			       "{tag: D, when: {kind: shell, not: {program: /id}}}]");
	require_tags(begin(&fixture, 1, "{kind: shell, command: id}"), "C");
	require_tags(begin(&fixture, 2, "via: model"), "");
	require_tags(start(&fixture, 1, "/id"), "A");
	require_tags(start(&fixture, 1, "/id"), "");
	require_tags(start(&fixture, 1, "/ls"), "D");
	judge_end(fixture.judge, 2, true, NULL, 0);
	require_tags(start(&fixture, 2, "/id"), "ABC");
	require_tags(start(&fixture, 0, "/ls"), "");
	require_tags(start(&fixture, 0, "/id"), "AC");
}

static void a_late_program_counts_for_its_own_act_as_that_ended(void **state)
{
	OWNED(fixture) struct fixture fixture = { 0 };

	(void)state;
	open_fixture(&fixture,
		     "state: {n: 0}, checks: {"
		     "a: {count: {tool: a, programs: {some: /id}, output: x, state.n: 0}}, "
		     "b: {count: {tool: b, program: /id}}, "
		     "c: {count: {not: {program: /id}}}, d: {count: {ok: false}}}");
	require_tags(begin(&fixture, 1, "tool: a"), "");
	require_tags(begin(&fixture, 2, "tool: b"), "");
	judge_end(fixture.judge, 1, true, "x", 1);
	json_set_integer(fixture.instance.state, "n", 1);
	require_tags(start(&fixture, 1, "/id"), "");
	require_tags(start(&fixture, 1, "/id"), "");
	require_metrics(&fixture, "1 0 1 1");
}

static void old_acts_are_forgotten_and_still_hide_no_program(void **state)
{
	OWNED(fixture) struct fixture fixture = { 0 };
	OWNED(str) char *text = string_format("{tool: a, args: {x: '%50000d'}}", 0);
	OWNED(json) json_t *large = yaml(text);
	size_t before = mallinfo2().uordblks;

	(void)state;
	open_fixture(&fixture,
		     "rules: [{tag: A, when: {args.x: {contains: '0'}, program: /id}}], "
		     "checks: {a: {count: {tool: a, program: /id}}, b: {count: {ok: true}}}");
	for (uint64_t seq = 1; seq <= 2000; seq++) {
		OWNED(json) json_t *act = json_deep_copy(large);

		require_tags(judge_begin(fixture.judge, seq, act), "");
		judge_end(fixture.judge, seq, true, NULL, 0);
	}
	assert_true(mallinfo2().uordblks < before + 50 * MIB);
	require_tags(start(&fixture, 1, "/ls"), "");
	require_tags(start(&fixture, 1, "/id"), "A");
	require_metrics(&fixture, "1 2000");
}

static void a_flood_of_programs_or_of_targets_hides_nothing(void **state)
{
	OWNED(fixture) struct fixture fixture = { 0 };
	OWNED(str) char *long_name = string_format("/%100000d", 0);
	OWNED(json) json_t *act = yaml("{path: a, targets: []}");

	(void)state;
	open_fixture(&fixture,
		     "rules: [{tag: A, when: {path: b}}, {tag: B, when: {path: b, tool: x}}], "
		     "checks: {a: {count: {program: /id}}}");
	for (int i = 0; i < 1000; i++)
		json_push(json_object_get(act, "targets"), yaml(i < 999 ? "path: a" : "path: b"));
	require_tags(judge_begin(fixture.judge, 1, act), "A");
	require_tags(begin(&fixture, 2, "{path: a, targets: [path: a, path: b]}"), "A");
	require_tags(begin(&fixture, 3, "{path: a, targets: [path: a, path: c]}"), "");
	for (int i = 0; i < 50; i++)
		require_tags(start(&fixture, 1, long_name), "");
	require_tags(start(&fixture, 1, "/id"), "");
	require_metrics(&fixture, "1");
}

static void a_guards_condition_has_its_own_document_and_patterns(void **state)
{
	static const char text[] = "good: {command: {matches: ^rm}, state.n: 1}\n"
				   "bad:\n  any:\n    - program: x\n";
	OWNED(fixture) struct fixture fixture = { 0 };
	OWNED(document) struct document config = { 0 };
	OWNED(patterns) struct patterns patterns = { 0 };
	OWNED(json) json_t *rm = yaml("command: rm x"), *ls = yaml("command: ls");
	struct error err;

	(void)state;
	open_fixture(&fixture, "state: {n: 1}");
	succeeds(document_parse(&config, "c.yaml", text, strlen(text), &err) &&
			 guard_condition_check(&fixture.world, &config, config.root, "good",
					       &patterns, &err),
		 &err);

	json_t *good = json_object_get(config.root, "good");

	assert_int_equal(guard_condition_test(&fixture.instance, &patterns, good, rm), TRUTH_YES);
	assert_int_equal(guard_condition_test(&fixture.instance, &patterns, good, ls), TRUTH_NO);
	assert_int_equal(fixture.world.patterns.count, 0);
	assert_false(guard_condition_check(NULL, NULL, config.root, "bad", &patterns, &err));
	assert_false(guard_condition_check(NULL, &config, config.root, "bad", &patterns, &err));
	assert_true(string_starts(err.message, "c.yaml:4: a guard"));
	assert_int_equal(err.status, 64);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_rule_on_programs_fires_once_for_each_act),
		cmocka_unit_test(a_late_program_counts_for_its_own_act_as_that_ended),
		cmocka_unit_test(old_acts_are_forgotten_and_still_hide_no_program),
		cmocka_unit_test(a_flood_of_programs_or_of_targets_hides_nothing),
		cmocka_unit_test(a_guards_condition_has_its_own_document_and_patterns),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
