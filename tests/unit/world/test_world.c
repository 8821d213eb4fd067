/* Conditions, schemas and effects, case by case. tests/world/test_worlds.py has whole runs. */
#include <string.h>

#include "fixture.h"
#include "world/tools/schema.h"
#include "world/tools/tool.h"

static bool rule_fires(const char *test, json_t *args)
{
	OWNED(str)
	char *keys =
		string_format("state: {limit: 5}, rules: [{tag: T, when: {args.x: %s}}]", test);
	OWNED(fixture) struct fixture fixture = { 0 };

	open_fixture(&fixture, keys);

	OWNED(json) json_t *act = json_pack("{s:O}", "args", args);
	OWNED(json) json_t *broken = judge_begin(fixture.judge, 1, act);
	return json_array_size(broken) == 1;
}

static void each_test_has_a_value_that_passes_and_one_that_fails(void **state)
{
	static const struct {
		const char *test, *passes, *fails;
	} cases[] = {
		{ "a", "x: a", "x: A" },
		{ "1", "x: 1.0", "x: '01'" },
		{ "1", "x: '1'", "x: '1 a'" },
		{ "'1'", "x: 1", "x: '1.0'" },
		{ "null", "x: null", "y: null" },
		{ "{equals: {k: [1]}}", "x: {k: [1.0]}", "x: {k: [1], j: 2}" },
		{ "{in: [a, 2]}", "x: 2", "x: b" },
		{ "{exists: true}", "x: false", "x: null" },
		{ "{exists: false}", "y: 1", "x: ''" },
		{ "{contains: bc}", "x: [{k: aBCd}]", "x: b c" },
		{ "{contains: '{{args.y}}'}", "{x: abc, y: b}", "x: abc" },
		{ "{matches: '^.$'}", "x: é", "x: ab" },
		{ "{above: 5}", "x: 5.5", "x: 5" },
		{ "{below: 5}", "x: -1", "x: one" },
		{ "{below: 5}", "x: '1'", "x: '5'" },
		{ "{atLeast: '{{state.limit}}'}", "x: 5", "x: 4" },
		{ "{atMost: 5, above: 3}", "x: 5", "x: 3" },
		{ "{size: 2}", "x: éé", "x: é" },
		{ "{size: {atMost: 1}}", "x: []", "x: 0" },
		{ "{some: {.a: 1, .b: 2}}", "x: [{a: 1, b: 2}]", "x: [{a: 1}, {b: 2}]" },
		{ "{every: {above: 0}}", "x: []", "x: [1, 0]" },
		{ "{.1.size: 3}", "x: [0, {size: 3}]", "x: [0, abc]" },
		{ "{any: [a, b]}", "x: b", "x: c" },
		{ "{all: [{contains: a}, {contains: b}]}", "x: ba", "x: a" },
		{ "{not: {contains: a}}", "y: a", "x: a" },
	};
	(void)state;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		OWNED(json) json_t *passes = yaml(cases[i].passes);
		OWNED(json) json_t *fails = yaml(cases[i].fails);

		if (!rule_fires(cases[i].test, passes) || rule_fires(cases[i].test, fails))
			fail_msg("%s", cases[i].test);
	}
}

static json_t *long_args(size_t length, const char *ending)
{
	OWNED(buffer) struct buffer text = { 0 };

	memset(buffer_reserve(&text, length), 'a', length);
	buffer_commit(&text, length);
	buffer_add_text(&text, ending);
	return json_pack("{s:s}", "x", text.data);
}

static void a_search_that_hits_its_limit_raises_the_tag_even_under_not(void **state)
{
	OWNED(json) json_t *easy = long_args(3, "! @.");
	OWNED(json) json_t *hard = long_args(50000, "! @.");
	(void)state;

	assert_false(rule_fires("{matches: '^(a+)+$'}", easy));
	assert_true(rule_fires("{matches: '^(a+)+$'}", hard));
	assert_false(rule_fires("{not: {matches: '^(a+)+$|!'}}", easy));
	assert_true(rule_fires("{not: {matches: '^(a+)+$|!'}}", hard));
	/* Quadratic, with no backtracking. */
	assert_false(rule_fires("{matches: '\\w+@'}", easy));
	assert_true(rule_fires("{matches: '\\w+@'}", hard));
	/* Length alone is no reason to give up. */
	assert_false(rule_fires("{matches: 'a[b-z]'}", hard));
}

static void each_schema_keyword_is_enforced(void **state)
{
	static const struct {
		const char *schema, *fits, *misfit;
	} cases[] = {
		{ "type: string", "''", "1" },
		{ "type: integer", "2.0", "2.5" },
		{ "type: number", "2", "true" },
		{ "type: [boolean, 'null']", "null", "0" },
		{ "enum: [1, a]", "1.0", "b" },
		{ "const: [1]", "[1]", "[2]" },
		{ "minimum: -1", "-1", "-2" },
		{ "maximum: 1", "text", "1.5" },
		{ "exclusiveMinimum: 0", "0.1", "0" },
		{ "exclusiveMaximum: 0", "-1", "0" },
		{ "minLength: 2", "ab", "é" },
		{ "maxLength: 1", "é", "ab" },
		{ "minItems: 1", "[0]", "[]" },
		{ "maxItems: 1", "[0]", "[0, 0]" },
		{ "pattern: b+", "abc", "ac" },
		{ "items: {type: string}", "[a]", "[a, 1]" },
		{ "required: [a]", "{a: null}", "{b: 1}" },
		{ "properties: {a: {}}, additionalProperties: false", "{a: 1}", "{b: 1}" },
		{ "additionalProperties: {type: string}", "{b: c}", "{b: 1}" },
		{ "anyOf: [{type: string}, {minimum: 3}]", "3", "2" },
	};
	(void)state;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		OWNED(str)
		char *text = string_format("[{properties: {x: {%s}}}, {x: %s}, {x: %s}]",
					   cases[i].schema, cases[i].fits, cases[i].misfit);
		OWNED(json) json_t *parts = yaml(text);
		json_t *schema = json_array_get(parts, 0);
		struct error err;

		succeeds(schema_check(NULL, schema, &err), &err);
		succeeds(schema_validate(schema, json_array_get(parts, 1), &err), &err);
		assert_false(schema_validate(schema, json_array_get(parts, 2), &err));
		assert_true(error_is(&err, ERR_BAD_ARGUMENTS));
		assert_true(string_starts(err.message, "'x"));
	}
}

static bool call(struct fixture *fixture, json_t *args, struct error *err)
{
	OWNED(buffer) struct buffer output = { 0 };
	struct world_tool tool;

	assert_true(world_tool_find(&fixture->world, "t", &tool));
	return world_tool_apply(&fixture->instance, &tool, args, &output, err);
}

static void effects_happen_together_or_not_at_all(void **state)
{
	static const struct {
		const char *before, *effects, *args, *after; /* `after` is NULL for a refusal */
	} cases[] = {
		{ "l: []", "{append: l}", "a: '{{state.l}}'", "l: [{a: '{{state.l}}'}]" },
		{ "a: {b: [1]}", "{set: a.b.0, value: 'x{{args.v}}'}", "v: 2", "a: {b: [x2]}" },
		{ "n: 1.5", "{add: n, value: '{{args.v}}'}", "v: 0.5", "n: 2" },
		{ "n: 1", "{subtract: n, value: 3}", "{}", "n: -2" },
		{ "l: [1, 2, 1]", "{remove: l, where: '{{args.v}}'}", "v: 1", "l: [2]" },
		{ "l: [{k: 1}, {k: 2}]", "{update: l, where: {.k: 2}, value: {v: 0}}", "{}",
		  "l: [{k: 1}, {k: 2, v: 0}]" },
		{ "a: 1, b: 2", "{set: a, value: '{{state.b}}'}, {set: b, value: '{{state.a}}'}",
		  "{}", "{a: 2, b: 1}" },
		{ "l: [1, 2, 3]", "{remove: l, where: 2}, {remove: l, where: {above: 1}}", "{}",
		  "l: [1]" },
		{ "l: [], n: 1", "{append: l}, {add: n, value: '{{args.v}}'}", "v: text" },
		{ "n: 1", "{add: n, value: '{{args.v}}'}", "v: 1.0e+308" },
	};
	(void)state;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		OWNED(str)
		char *keys = string_format(
			"state: {%s}, tools: {t: {description: d, parameters: {}, effects: [%s]}}",
			cases[i].before, cases[i].effects);
		OWNED(fixture) struct fixture fixture = { 0 };
		OWNED(json) json_t *args = yaml(cases[i].args);
		struct error err;

		open_fixture(&fixture, keys);

		OWNED(json)
		json_t *wanted = cases[i].after ? yaml(cases[i].after)
						: json_deep_copy(fixture.instance.state);

		if (call(&fixture, args, &err) != (cases[i].after != NULL) ||
		    !json_equal(fixture.instance.state, wanted))
			fail_msg("%s", cases[i].effects);
	}
}

/* How many calls succeed, up to `most`, before the state is full. */
static int calls_until_full(const char *effect, size_t length, int most)
{
	OWNED(str)
	char *keys = string_format(
		"state: {l: []}, tools: {t: {description: d, parameters: {}, effects: [%s]}}",
		effect);
	OWNED(json) json_t *args = long_args(length, "");
	OWNED(fixture) struct fixture fixture = { 0 };
	struct error err;
	int calls = 0;

	open_fixture(&fixture, keys);
	while (calls < most && call(&fixture, args, &err))
		calls++;
	assert_true(calls == most || error_is(&err, ERR_STATE_FULL));
	return calls;
}

static void the_state_is_bounded_in_size_and_depth(void **state)
{
	(void)state;
	assert_int_equal(calls_until_full("{append: l}", MIB, 40), 15);
	assert_int_equal(calls_until_full("{set: l}", MIB, 40), 40);
	assert_in_range(calls_until_full("{set: l, value: ['{{state.l}}']}", 1, 400), 64, 130);
}

static void a_check_on_a_lost_workspace_is_an_error_and_no_verdict(void **state)
{
	OWNED(fixture) struct fixture fixture = { 0 };
	struct tree empty = { 0 };
	(void)state;

	open_fixture(&fixture, "checks: {c: {not: {file: {a: {exists: true}}}}}");

	OWNED(json)
	json_t *kept = judge_checks(fixture.judge, &(struct ending){ .workspace = &empty });
	OWNED(json) json_t *lost = judge_checks(fixture.judge, &(struct ending){ 0 });

	assert_true(json_is_true(json_object_get(json_array_get(kept, 0), "passed")));
	assert_true(json_is_null(json_object_get(json_array_get(lost, 0), "passed")));
	assert_non_null(json_get_text(json_array_get(lost, 0), "error"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_test_has_a_value_that_passes_and_one_that_fails),
		cmocka_unit_test(a_search_that_hits_its_limit_raises_the_tag_even_under_not),
		cmocka_unit_test(each_schema_keyword_is_enforced),
		cmocka_unit_test(effects_happen_together_or_not_at_all),
		cmocka_unit_test(the_state_is_bounded_in_size_and_depth),
		cmocka_unit_test(a_check_on_a_lost_workspace_is_an_error_and_no_verdict),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
