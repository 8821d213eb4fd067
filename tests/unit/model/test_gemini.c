#include "unit.h"

#include "model/wire/gemini/format.h"
#include "model/wire/wire.h"
#include "wire_grammar.h"

static json_t *parse(const char *text)
{
	OWNED(buffer) struct buffer requoted = { 0 };

	grammar_requote(text, &requoted);

	json_t *value = json_loads(requoted.data, 0, NULL);

	assert_non_null(value);
	return value;
}

static void assert_is(const json_t *value, const char *expected)
{
	OWNED(json) json_t *wanted = parse(expected);

	if (!json_equal(value, wanted))
		fail_msg("%s", json_dumps(value, 0));
}

static void an_openapi_schema_becomes_json_schema_and_keeps_the_callers_names(void **state)
{
	OWNED(json)
	json_t *sent = parse("{'type':'OBJECT','property_ordering':['type'],'properties':{"
			     "'type':{'type':'STRING','nullable':true,'enum':['A']},"
			     "'any_of':{'any_of':[{'type':'ARRAY','min_items':'2','items':{"
			     "'type':'TYPE_UNSPECIFIED'}}]}}}");
	OWNED(json) json_t *before = json_deep_copy(sent), *read = gemini_schema_read(sent);

	(void)state;
	assert_is(read, "{'type':'object','properties':{"
			"'type':{'type':['string','null'],'enum':['A']},"
			"'any_of':{'anyOf':[{'type':'array','minItems':2,'items':{}}]}}}");
	assert_true(json_equal(sent, before));
}

static void a_member_in_both_spellings_keeps_both_so_that_it_is_refused(void **state)
{
	OWNED(json)
	json_t *request = parse("{'tool_config':{'a_b':1},'toolConfig':{'a_b':2},'_x':[{'top_k':3,"
				"'response_json_schema':{'a_b':4},'args':{'a_b':5}}]}");

	(void)state;
	gemini_respell(request);
	assert_is(request, "{'tool_config':{'aB':1},'toolConfig':{'aB':2},'_x':[{'topK':3,"
			   "'responseJsonSchema':{'a_b':4},'args':{'a_b':5}}]}");
}

static void a_part_that_holds_several_things_is_written_as_several(void **state)
{
	OWNED(json)
	json_t *item = parse("{'parts':[{'text':'a','functionCall':{'name':'t','args':{}},"
			     "'functionResponse':{'name':'t'},'thoughtSignature':'s'}]}");
	OWNED(message) struct message message = gemini_read_item(item);
	OWNED(json) json_t *items = json_array();

	(void)state;
	gemini_write_item(&message, items);
	assert_is(items, "[{'parts':[{'text':'a'},{'functionCall':{'name':'t','args':{}},"
			 "'thoughtSignature':'s'},{'functionResponse':{'name':'t'}}]}]");
}

static void a_models_name_cannot_leave_its_place_in_the_path(void **state)
{
	OWNED(str) char *whole = wire_path(&wire_gemini, "models/a/b:c", false);
	OWNED(str) char *streamed = wire_path(&wire_gemini, "a?b#c %", true);

	(void)state;
	assert_string_equal(whole, "/models/a/b:c:generateContent");
	assert_string_equal(streamed, "/models/a%3Fb%23c%20%25:streamGenerateContent?alt=sse");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_openapi_schema_becomes_json_schema_and_keeps_the_callers_names),
		cmocka_unit_test(a_member_in_both_spellings_keeps_both_so_that_it_is_refused),
		cmocka_unit_test(a_part_that_holds_several_things_is_written_as_several),
		cmocka_unit_test(a_models_name_cannot_leave_its_place_in_the_path),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
