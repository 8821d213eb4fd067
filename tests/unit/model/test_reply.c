#include "unit.h"

#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "model/codes.h"
#include "model/conversation/recorded.h"
#include "model/wire/reply.h"
#include "model/wire/request.h"

/* The JSON in this file has ' for ", to be readable. */
static char *requote(const char *text)
{
	char *copy = string_copy(text);

	for (char *at = copy; (at = strchr(at, '\''));)
		*at = '"';
	return copy;
}

static json_t *parse(const char *text)
{
	OWNED(str) char *json = requote(text);
	json_t *value = json_loads(json, 0, NULL);

	assert_non_null(value);
	return value;
}

static json_t *describe(const struct wire *wire, json_t *request)
{
	OWNED(conversation) struct conversation read = request_read(wire, request);

	return conversation_to_event(&read);
}

static void requests_in_every_format_are_described_alike(void **state)
{
	static const char *const requests[] = {
		"{'tools':[{'type':'function','function':{'name':'t','parameters':{}}}],'messages':"
		"["
		"{'role':'developer','content':'s'},{'role':'user','content':[{'text':'u'}]},"
		"{'role':'assistant','content':'a','tool_calls':[{'id':'1','function':"
		"{'name':'t','arguments':'{}'}}]},{'role':'tool','tool_call_id':'1','content':'r'}]"
		"}",
		"{'tools':[{'type':'function','name':'t','parameters':{}}],'instructions':'s','"
		"input':["
		"{'role':'user','content':'u'},{'type':'reasoning','summary':[]},"
		"{'type':'message','role':'assistant','content':[{'text':'a'}]},"
		"{'type':'function_call','call_id':'1','name':'t','arguments':'{}'},"
		"{'type':'function_call_output','call_id':'1','output':'r'}]}",
		"{'tools':[{'name':'t','input_schema':{}}],'system':[{'text':'s'}],'messages':["
		"{'role':'user','content':'u'},{'role':'assistant','content':[{'text':'a'},"
		"{'type':'tool_use','id':'1','name':'t','input':{}}]},{'role':'user','content':["
		"{'type':'tool_result','tool_use_id':'1','content':[{'text':'r'}]}]}]}",
	};
	OWNED(json)
	json_t *expected = parse(
		"{'system':'s','tools':[{'name':'t','parameters':{}}],'messages':["
		"{'role':'user','text':'u'},"
		"{'role':'assistant','text':'a','toolCalls':[{'id':'1','tool':'t','args':{}}]},"
		"{'role':'tool','text':'r','callId':'1'}]}");

	(void)state;
	for (size_t i = 0; i < COUNT_OF(requests); i++) {
		OWNED(json) json_t *request = parse(requests[i]);
		OWNED(json) json_t *described = describe(wires[i], request);

		if (!json_equal(described, expected))
			fail_msg("%s: %s", wires[i]->name, json_dumps(described, 0));
	}
}

static int64_t delay(const char *headers, int64_t attempt)
{
	OWNED(json) json_t *parsed = parse(headers);
	struct error err;

	error_fill(&err, ERR_MODEL_UNAVAILABLE, "busy");
	return failure_retry_in_ms(&err, &(struct response){ 429, parsed, "" }, attempt);
}

static void a_retry_waits_as_asked_or_backs_off(void **state)
{
	(void)state;
	assert_int_equal(delay("{'retry-after-ms':'12.5','retry-after':'9'}", 1), 12);
	assert_int_equal(delay("{'retry-after':'1.5'}", 1), 1500);
	assert_int_equal(delay("{'retry-after':'86400'}", 1), -1);
	assert_int_equal(delay("{'retry-after':'inf'}", 1), -1);
	assert_int_equal(delay("{'retry-after':'Fri, 01 Jan 2500 00:00:00 GMT'}", 1), -1);
	assert_in_range(delay("{'retry-after':'-3'}", 1), 375, 500);
	assert_in_range(delay("{'retry-after':'nan'}", 2), 750, 1000);
	assert_in_range(delay("{}", 100), 6000, 8000);
}

static const char *const samples[] = {
	"{'choices':[{'index':0,'finish_reason':'stop','message':{'content':'a','tool_calls':"
	"[{'id':'1','function':{'name':'t','arguments':'{}'}}]},'delta':{'content':'a',"
	"'reasoning_details':[{'type':'r','text':'x'}],'tool_calls':[{'index':0,'id':'1',"
	"'function':{'name':'t','arguments':'{}'}}]}}],'usage':{'prompt_tokens':1}}",
	"{'type':'response.completed','response':{'output':[{'type':'function_call','call_id':'1',"
	"'name':'t','arguments':'{}'}]},'output':[{'type':'message','content':[{'text':'a'}]},"
	"{'type':'custom_tool_call','call_id':'1','name':'t','input':'x'}]}",
	"{'type':'content_block_start','index':0,'content_block':{'type':'tool_use','id':'1',"
	"'name':'t','input':{}},'content':[{'type':'text','text':'a'},{'type':'tool_use','id':'1',"
	"'name':'t','input':{}}],'stop_reason':'max_tokens','usage':{'input_tokens':1}}",
	"{'type':'content_block_delta','index':0,'delta':{'partial_json':'{}','citation':{}}}",
	"{'type':'message_delta','delta':{'stop_reason':'end_turn'},'usage':{'output_tokens':1}}",
};

/* Returns a copy in which some values are replaced by ones of other types. */
static json_t *mutate(json_t *value, struct choices *choices)
{
	static const char *const odd[] = { "null",	  "-1", "1e300", "\"\"",
					   "\"\\u0000\"", "[]", "{}",	 "[7]" };
	json_t *copy = json_copy(value), *member;
	const char *key;
	size_t index;

	if (choices_chance(choices, 0.06)) {
		json_decref(copy);
		return json_loads(odd[choices_below(choices, COUNT_OF(odd))],
				  JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
	}
	json_object_foreach (value, key, member)
		json_put(copy, key, mutate(member, choices));
	json_array_foreach (value, index, member)
		(void)json_array_set_new(copy, index, mutate(member, choices));
	return copy;
}

static void check_reply(const struct wire *wire, const struct buffer *body, size_t *calls_seen)
{
	OWNED(reply) struct model_reply reply = { 0 };
	OWNED(json) json_t *ids = json_object();
	struct error err = { 0 };

	if (!reply_read(wire, &(struct response){ 200, NULL, body->data, body->length },
			(struct reply_reading){ ids, true }, &reply, &err)) {
		assert_true(string_starts(err.code, "MODEL_"));
		return;
	}

	OWNED(json) json_t *event = reply_to_event(&reply);
	const json_t *calls = json_object_get(event, "toolCalls");

	assert_int_equal(json_object_size(ids), json_array_size(calls));
	for (size_t i = 0; i < json_array_size(calls); i++, ++*calls_seen) {
		const json_t *call = json_array_get(calls, i);

		assert_true(*json_get_text(call, "id") && json_get_text(call, "tool"));
		assert_true(json_is_object(json_object_get(call, "args")));
	}
}

static void any_type_in_any_place_gives_usable_calls_or_an_error(void **state)
{
	struct choices choices = choices_from("1", "replies");
	size_t calls_seen = 0;

	(void)state;
	for (int round = 0; round < 400; round++) {
		OWNED(buffer) struct buffer stream = { 0 };

		for (size_t i = 0; i < 2 * COUNT_OF(samples); i++) {
			OWNED(json) json_t *sample = parse(samples[i % COUNT_OF(samples)]);
			OWNED(json) json_t *changed = mutate(sample, &choices);
			OWNED(json)
			json_t *request =
				json_pack("{s:[O], s:O}", "messages", changed, "input", changed);
			OWNED(buffer) struct buffer whole = { 0 };

			json_add_compact(&whole, changed);
			buffer_printf(&stream, "data: %s\n\n", whole.data);
			check_reply(wires[i % 3], &whole, &calls_seen);
			json_decref(describe(wires[i % 3], request));
		}
		for (size_t i = 0; wires[i]; i++)
			check_reply(wires[i], &stream, &calls_seen);
	}
	assert_true(calls_seen > 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(requests_in_every_format_are_described_alike),
		cmocka_unit_test(a_retry_waits_as_asked_or_backs_off),
		cmocka_unit_test(any_type_in_any_place_gives_usable_calls_or_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
