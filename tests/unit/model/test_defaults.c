/* Settings are only read here, so no address is ever contacted. The JSON has ' for ". */
#include "unit.h"

#include <string.h>

#include "model/provider/defaults.h"
#include "model/wire/messages/schema.h"
#include "model/wire/messages/thinking.h"
#include "model/wire/wire.h"

static json_t *parse(const char *text)
{
	OWNED(str) char *json = string_copy(text);

	for (char *at = json; (at = strchr(at, '\''));)
		*at = '"';

	json_t *value = json_loads(json, 0, NULL);

	assert_non_null(value);
	return value;
}

static void assert_json(const json_t *value, const char *expected)
{
	OWNED(json) json_t *wanted = parse(expected);

	if (!json_equal(value, wanted))
		fail_msg("%s should be %s", json_dumps(value, JSON_COMPACT), expected);
}

static struct model_settings settings_of(const char *text)
{
	OWNED(json) json_t *config = parse(text);
	OWNED(json) json_t *locks = parse("{'policy':{'allowPaid':true},'budget':{'maxCalls':0}}");
	struct model_settings settings;
	struct error err;

	(void)json_object_update(config, locks);
	assert_int_equal(setenv(MODEL_ALLOW_PAID_ENV, "1", 1), 0);
	for (const struct model_preset *preset = model_presets; preset->name; preset++)
		assert_true(!preset->key_env || setenv(preset->key_env, "cage-hp-key", 1) == 0);
	if (!model_settings_read(config, &settings, &err))
		fail_msg("%s", err.message);
	return settings;
}

static void gemini_has_an_address_for_each_format_and_its_key_goes_to_both(void **state)
{
	struct model_settings usual = settings_of("{'model':'gemini/m'}");
	struct model_settings own = settings_of("{'model':'gemini/m','api':'gemini'}");

	(void)state;
	assert_ptr_equal(usual.wire, &wire_chat);
	assert_true(string_ends(usual.base_url, ".googleapis.com/v1beta/openai"));
	assert_true(string_ends(own.base_url, ".googleapis.com/v1beta"));
	assert_true(json_list_has(usual.additions.key_envs, "GEMINI_API_KEY"));
	assert_true(json_list_has(own.additions.key_envs, "GEMINI_API_KEY"));
	model_settings_free(&usual);
	model_settings_free(&own);
}

static void openai_gets_responses_only_at_its_own_address(void **state)
{
	static const char *const cases[][2] = {
		{ "{'model':'openai/m'}", "responses" },
		{ "{'model':'openai/m','baseUrl':'https://api.openai.com/v1/'}", "responses" },
		{ "{'model':'openai/m','api':'chat'}", "chat" },
		{ "{'model':'openai/m','parameters':{'seed':1}}", "chat" },
		{ "{'model':'openai/m','baseUrl':'https://models.example/v1'}", "chat" },
		{ "{'model':'openrouter/m'}", "chat" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct model_settings settings = settings_of(cases[i][0]);

		assert_string_equal(settings.wire->name, cases[i][1]);
		model_settings_free(&settings);
	}
}

static void openai_is_asked_for_summaries_where_the_model_reasons(void **state)
{
	static const char *const cases[][2] = {
		{ "{'model':'openai/gpt-5.6'}", "{'include':[],'reasoning':{'summary':'auto'}}" },
		{ "{'model':'openai/gpt-4o'}", "{}" },
		{ "{'model':'openai/o3','api':'responses','parameters':{'reasoning':null}}",
		  "{'include':[]}" },
		{ "{'model':'vllm/m','api':'responses'}", "{'include':[]}" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct model_settings settings = settings_of(cases[i][0]);
		OWNED(json) json_t *request = parse("{'include':[]}");

		defaults_add(&settings, request);
		assert_json(request, cases[i][1]);
		model_settings_free(&settings);
	}
}

static void thinking_fits_under_any_cap(void **state)
{
	(void)state;
	for (int cap = 1; cap < 5000; cap++) {
		OWNED(json)
		json_t *request = json_pack("{s:i, s:{s:s, s:i}}", "max_tokens", cap, "thinking",
					    "type", "enabled", "budget_tokens", 4000);

		thinking_make_room(request);

		int64_t budget =
			json_get_integer(json_object_get(request, "thinking"), "budget_tokens", 0);

		if (cap <= 1024)
			assert_json(json_object_get(request, "thinking"), "{'type':'disabled'}");
		else
			assert_in_range(budget, cap > 4000 ? 4000 : 1024, cap - 1);
	}
}

static void branches_at_the_root_of_a_schema_are_merged(void **state)
{
	static const char *const cases[][2] = {
		{ "{}", "{'type':'object'}" },
		{ "{'type':'object','properties':{'a':{'anyOf':[{}]}}}",
		  "{'type':'object','properties':{'a':{'anyOf':[{}]}}}" },
		{ "{'properties':{'a':{},'b':{}},'anyOf':[{'required':['a']},{'required':['b']}]}",
		  "{'type':'object','properties':{'a':{},'b':{}}}" },
		{ "{'oneOf':[{'properties':{'k':{'const':1},'a':{}},'required':['k','a']},"
		  "{'properties':{'k':{'const':2}},'required':['k']}]}",
		  "{'type':'object','properties':{'k':{'anyOf':[{'const':1},{'const':2}]},'a':{}},"
		  "'required':['k']}" },
		{ "{'allOf':[{'$ref':'#/$defs/"
		  "A'},{'required':['b']}],'$defs':{'A':{'required':['a']"
		  "}}}",
		  "{'type':'object','properties':{},'required':['a','b'],'$defs':{'A':{'required':["
		  "'"
		  "a']}}}" },
		{ "{'$ref':'#/d/A','d':{'A':{'anyOf':[{'$ref':'#/d/A'},{'$ref':'#/d/A'}]}}}",
		  "{'type':'object','properties':{},'d':{'A':{'anyOf':[{'$ref':'#/d/A'},{'$ref':'#/"
		  "d/A'}]}}}" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		OWNED(json) json_t *schema = parse(cases[i][0]);
		OWNED(json) json_t *mended = messages_mend_schema(schema);

		(void)json_object_del(mended, "description");
		assert_json(mended, cases[i][1]);
		assert_json(schema, cases[i][0]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(gemini_has_an_address_for_each_format_and_its_key_goes_to_both),
		cmocka_unit_test(openai_gets_responses_only_at_its_own_address),
		cmocka_unit_test(openai_is_asked_for_summaries_where_the_model_reasons),
		cmocka_unit_test(thinking_fits_under_any_cap),
		cmocka_unit_test(branches_at_the_root_of_a_schema_are_merged),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
