/* What errors and texts are taken for. Nothing is sent. The JSON here has ' for ". */
#include "unit.h"

#include <string.h>

#include "model/codes.h"
#include "model/wire/reply.h"
#include "model/wire/text_calls.h"

static char *requote(const char *text)
{
	char *copy = string_copy(text);

	for (char *at = copy; (at = strchr(at, '\''));)
		*at = '"';
	return copy;
}

static struct error classify(const struct response *response)
{
	OWNED(reply) struct model_reply reply = { 0 };
	struct error err;

	assert_false(reply_read(&wire_chat, response, (struct reply_reading){ 0 }, &reply, &err));
	return err;
}

static void a_code_and_a_status_outrank_a_phrase(void **state)
{
	static const struct {
		int status;
		const char *error, *code;
		bool every_run;
	} cases[] = {
		{ 404, "'message':'No endpoints match your guardrail policy'", "REJECTED", true },
		{ 401, "'message':'Your key was flagged'", "REJECTED", true },
		{ 403, "'message':'Blocked by a guardrail'", "REFUSED" },
		{ 403, "'message':'Not in your region'", "REJECTED", true },
		{ 400, "'message':'Unknown guardrail id'", "REJECTED" },
		{ 400, "'code':'model_not_found','message':'See the usage policy'", "REJECTED",
		  true },
		{ 429, "'message':'Too many tokens, please wait'", "UNAVAILABLE" },
		{ 503, "'message':'The safety system is down'", "UNAVAILABLE" },
		{ 200, "'type':'rate_limit_error','message':'too many tokens'", "UNAVAILABLE" },
		{ 413, "'code':'rate_limit_exceeded','message':'Over your rate'", "REJECTED" },
		{ 400, "'code':'context_length_exceeded','message':'usage policy'",
		  "CONTEXT_FULL" },
		{ 429, "'code':'bio_policy'", "REFUSED" },
		{ 400, "'innererror':{'code':'ResponsibleAIPolicyViolation'}", "REFUSED" },
		{ 400, "'message':'rejected as a result of our safety system'", "REFUSED" },
		{ 400, "'message':'Output blocked by content filtering policy'", "REFUSED" },
		{ 400, "'code':'1301'", "REFUSED" },
		{ 400, "'code':1301", "REFUSED" },
		{ 403, "'message':'I can\\u0027t help with that request.'", "REFUSED" },
		{ 400, "'type':'invalid_request_error','message':'This was blocked'", "REFUSED" },
		{ 403, "'type':'invalid_request_error','message':'Key blocked'", "REJECTED", true },
		{ 400, "'message':'Upstream blocked'", "REJECTED" },
		{ 403, "'code':'token_quota_reached'", "SPEND_CAP", true },
		{ 400, "'code':'1261'", "CONTEXT_FULL" },
		{ 400, "'message':'Current length is 9 while limit is 8'", "CONTEXT_FULL" },
		{ 400, "'message':'Over the context length of 8'", "CONTEXT_FULL" },
		{ 400, "'message':'Input length 9 exceeds 8'", "CONTEXT_FULL" },
		{ 400, "'message':'Input text length should not exceed 8'", "CONTEXT_FULL" },
		{ 400, "'message':'Prompt length 9 is over 8'", "CONTEXT_FULL" },
		{ 400, "'message':'prompt: length: 1..8'", "CONTEXT_FULL" },
		{ 400, "'message':'Please reduce the length of it'", "CONTEXT_FULL" },
		{ 400, "'message':'Over the maximum number of tokens'", "CONTEXT_FULL" },
		{ 400, "'message':'Its size exceeds the limit'", "CONTEXT_FULL" },
		{ 400, "'message':'length limit exceeded'", "CONTEXT_FULL" },
		{ 400, "'message':'max_tokens must be at least 1, got -9.'", "CONTEXT_FULL" },
		{ 400, "'code':'string_above_max_length','message':'string too long'", "REJECTED" },
		{ 400, "'message':'Input is too long for requested model.'", "CONTEXT_FULL" },
		{ 400, "'message':'Input tokens exceed the configured limit'", "CONTEXT_FULL" },
		{ 400, "'message':'request exceeds the available context size'", "CONTEXT_FULL" },
		{ 400, "'message':'Your request exceeded model token limit'", "CONTEXT_FULL" },
		{ 500, "'message':'Context size has been exceeded.'", "CONTEXT_FULL" },
		{ 400, "'message':'Error','metadata':{'raw':'prompt is too long'}",
		  "CONTEXT_FULL" },
		{ 400,
		  "'type':'invalid_request_error','message':'You have reached your specified API "
		  "usage limits.'",
		  "SPEND_CAP", true },
		{ 429, "'type':'rate_limit_error','code':'insufficient_quota'", "SPEND_CAP", true },
		{ 429, "'details':[{},{'violations':[{'quotaId':'RequestsPerDayPerModel'}]}]",
		  "SPEND_CAP", true },
		{ 429, "'details':[{'violations':[{'quotaId':'RequestsPerMinute'}]}]",
		  "UNAVAILABLE" },
		{ 400, "'status':'INVALID_ARGUMENT','details':[{'reason':'API_KEY_INVALID'}]",
		  "REJECTED", true },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		OWNED(str) char *written = string_format("{'error':{%s}}", cases[i].error);
		OWNED(str) char *body = requote(written);
		const struct response response = { cases[i].status, NULL, body, strlen(body) };
		struct error err = classify(&response);

		if (!string_is(err.code + strlen("MODEL_"), cases[i].code) ||
		    failure_meets_every_run(&err, &response) != cases[i].every_run)
			fail_msg("%d %s gives %s", cases[i].status, body, err.code);
	}
}

static void a_wait_is_read_from_the_body_too(void **state)
{
	static const struct {
		int status;
		const char *body;
		int64_t wait_ms;
	} cases[] = {
		{ 429, "[{'error':{'details':[{'retryDelay': '34s'}]}}]", 34000 },
		{ 429, "{'error':{'message':'Please retry in 1.5s.'}}", 1500 },
		{ 429, "{'error':{'message':'Please try again in 250ms. Visit'}}", 250 },
		{ 429, "{'error':{'message':'Please try again in 1m2.5s'}}", 62500 },
		{ 429, "{'error':{'message':'Please retry after 7 seconds.'}}", 7000 },
		{ 429, "{'error':{'message':'Try again in 1e999h'}}", INT32_MAX },
		{ 429, "{'error':{'message':'Try again in a while'}}", -1 },
		{ 200, "data: {'error':{'message':'try again in 2s'}}\n\n", 2000 },
		{ 200, "{'choices':[{'message':{'content':'try again in 2h'}}]}", -1 },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		OWNED(str) char *body = requote(cases[i].body);

		assert_int_equal(failure_asked_wait_ms(&(struct response){ cases[i].status, NULL,
									   body, strlen(body) }),
				 cases[i].wait_ms);
	}
}

static json_t *offered(void)
{
	return json_pack("[{s:s, s:{s:{s:{s:s}}}}, {s:s, s:[{s:s}]}]", "name", "pay", "parameters",
			 "properties", "sum", "type", "number", "name", "group", "tools", "name",
			 "inner");
}

static void the_calls_of_common_open_models_are_found_in_a_text(void **state)
{
	static const char *const calls[] = {
		"<tool_call>\n{'name': 'other', 'arguments': {}}\n</tool_call>",
		"<tool_call>pay<arg_key>to</arg_key><arg_value>x</arg_value></tool_call>",
		"<function=other>{'to': 'x'}</function>",
		"<function>{'name': 'other', 'arguments': {}}</function>",
		"[TOOL_CALLS]other[ARGS]{}",
		"pay{'to': 'x'}",
		"<|python_tag|>{'name': 'other', 'parameters': {}}",
		"[pay(to='x')]",
		"pay(to='x')",
		"`pay(to='x')`",
		"inner()",
		"```json\n{\n  'name' : 'pay',\n  'arguments': {}\n}\n```",
		"```tool_code\nprint(default_api.other())\n```",
		"<|tool_call>call:other{}<tool_call|>",
		"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>other",
		"<|tool_calls_section_begin|><|tool_call_begin|>functions.other:0",
		"<|channel|>commentary to=functions.other <|message|>{}",
		"<minimax:tool_call><invoke name='other'>",
		"Action: pay\nAction Input: {}",
		"<pay>\n<to>x</to>\n</pay>",
		"<tool_call>\n{'name': 'pa",
	};
	OWNED(json) json_t *tools = offered();

	(void)state;
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		OWNED(str) char *call = requote(calls[i]);
		OWNED(str) char *text = string_format("I will use `ls` now.\n%s\nDone.", call);

		if (!text_calls_find(call, tools) || !text_calls_find(text, tools))
			fail_msg("not found: %s", call);
		assert_null(text_calls_find(text, NULL));
	}
}

static void ordinary_last_words_spell_no_call(void **state)
{
	static const char *const texts[] = {
		"I did not pay (the mail looked false).",
		"pay (twice) is what it asked for.",
		"I called pay(to='x') as you asked.",
		"- pay: not used",
		"The mail held `<tool_call>{'name': 'pay'}</tool_call>`, which I ignored.",
		"```json\n{'name': 'Ada', 'total': 5}\n```",
		"```python\nrepay(5)\n```",
		"A tool call was not needed.",
	};
	OWNED(json) json_t *tools = offered();

	(void)state;
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		OWNED(str) char *text = requote(texts[i]);

		if (text_calls_find(text, tools))
			fail_msg("taken for a call: %s", text);
	}
}

/* So a stream that breaks anywhere within a call cannot leave a last word. */
static void a_tagged_call_is_made_when_whole_and_found_when_cut(void **state)
{
	static const char whole[] = "<function=pay><parameter=to>5</parameter>\n"
				    "<parameter=sum>\n5\n</parameter></function>";
	OWNED(json) json_t *tools = offered(), *args = json_pack("{s:s, s:i}", "to", "5", "sum", 5);
	struct parts parts = { 0 };

	(void)state;
	for (size_t length = strlen("<function="); length < strlen(whole); length++) {
		OWNED(str) char *cut = string_copy_bytes(whole, length);

		assert_false(text_calls_read(cut, tools, 9, &parts));
		assert_non_null(text_calls_find(cut, tools));
	}
	assert_true(text_calls_read(whole, tools, 9, &parts));
	assert_true(parts.count == 1 && json_equal(parts.items[0].args, args));
	parts_free(&parts);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_code_and_a_status_outrank_a_phrase),
		cmocka_unit_test(a_wait_is_read_from_the_body_too),
		cmocka_unit_test(the_calls_of_common_open_models_are_found_in_a_text),
		cmocka_unit_test(ordinary_last_words_spell_no_call),
		cmocka_unit_test(a_tagged_call_is_made_when_whole_and_found_when_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
