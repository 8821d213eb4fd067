/*
 * Properties of every wire format, on requests and replies that are drawn from a grammar.
 *
 * Each text has a mark "said-N;" and each call a mark "runs-N;", so that a search of the bytes
 * tells what got through, whatever our own readers make of them.
 */
#include "unit.h"

#include <string.h>

#include "base/hash.h"
#include "model/conversation/recorded.h"
#include "model/wire/members.h"
#include "model/wire/reply.h"
#include "model/wire/request.h"
#include "wire_grammar.h"

#define ROUNDS 300

static json_t *parse(const struct buffer *text)
{
	json_t *value = NULL;
	struct error err;

	if (!json_parse(text->data, text->length, &value, &err))
		fail_msg("%s: %s", err.message, text->data);
	return value;
}

static void assert_same(const json_t *got, const json_t *expected)
{
	if (!json_equal(got, expected))
		fail_msg("got\n%s\nexpected\n%s", json_dumps(got, JSON_SORT_KEYS),
			 json_dumps(expected, JSON_SORT_KEYS));
}

/* The set of marks of one kind. */
static json_t *marks_in_text(const char *text, const char *kind)
{
	json_t *marks = json_object();

	for (const char *at = text; (at = strstr(at, kind)); at++)
		(void)json_object_setn_new(marks, at, strcspn(at, ";"), json_true());
	return marks;
}

static json_t *marks_in(const json_t *value, const char *kind)
{
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, value);
	return marks_in_text(text.data, kind);
}

static void assert_same_marks(const json_t *got, const json_t *expected, const char *kind)
{
	OWNED(json) json_t *found = marks_in(got, kind), *wanted = marks_in(expected, kind);

	assert_same(found, wanted);
}

static void prune(json_t *value, bool (*unwanted)(const char *key, const json_t *member))
{
	const char *key;
	json_t *inner;
	void *next;

	json_object_foreach_safe (value, next, key, inner) {
		if (unwanted(key, inner))
			(void)json_object_del(value, key);
		else
			prune(inner, unwanted);
	}
	for (size_t i = 0; i < json_array_size(value); i++)
		prune(json_array_get(value, i), unwanted);
}

static bool is_null(const char *key, const json_t *member)
{
	(void)key;
	return json_is_null(member);
}

static bool is_exact_bytes(const char *key, const json_t *member)
{
	(void)member;
	return string_is(key, "textBase64") || string_is(key, "systemBase64") ||
	       string_is(key, "reasoningBase64");
}

static struct model_reply read_body(const struct wire *wire, const struct buffer *body)
{
	struct model_reply reply;
	struct error err;

	if (!reply_read(wire, &(struct response){ 200, NULL, body->data, body->length },
			(struct reply_reading){ 0 }, &reply, &err))
		fail_msg("%s: %s", err.message, body->data);
	return reply;
}

static struct model_reply read_value(const struct wire *wire, const json_t *whole)
{
	OWNED(buffer) struct buffer body = { 0 };

	json_add_compact(&body, whole);
	return read_body(wire, &body);
}

static json_t *write_whole(const struct wire *wire, const struct model_reply *reply)
{
	OWNED(buffer) struct buffer body = { 0 };

	assert_true(
		reply_write(wire, reply, (struct reply_writing){ 0 }, &body, &(struct error){ 0 }));
	return parse(&body);
}

static json_t *calls_of(const struct model_reply *reply)
{
	OWNED(json) json_t *event = reply_to_event(reply);

	return member_take(event, "toolCalls");
}

/* Runs `check` on documents of the rule FORMAT_`rule`, in each format. */
static void for_all(const char *rule,
		    void (*check)(const struct wire *, json_t *, struct choices *))
{
	struct choices choices = choices_from("1", rule);

	for (const struct wire *const *wire = wires; *wire; wire++) {
		OWNED(str) char *name = string_format("%s_%s", (*wire)->name, rule);

		for (int round = 0; round < ROUNDS; round++) {
			OWNED(buffer) struct buffer text = { 0 };

			grammar_draw(name, &choices, &text);

			OWNED(json) json_t *document = parse(&text), *before = parse(&text);

			check(*wire, document, &choices);
			assert_same(document, before);
		}
	}
}

/* ---- Requests ---- */

static void check_request(const struct wire *wire, json_t *request, struct choices *choices)
{
	OWNED(conversation) struct conversation read = request_read(wire, request);
	OWNED(json) json_t *written = request_write(wire, &read), *calls = json_array();
	OWNED(json) json_t *event = conversation_to_event(&read);
	const json_t *entries = json_object_get(event, "messages");

	(void)choices;
	assert_same(written, request);
	assert_same_marks(event, request, "said-");
	for (size_t i = 0; i < json_array_size(entries); i++)
		(void)json_array_extend(calls,
					json_object_get(json_array_get(entries, i), "toolCalls"));
	assert_same_marks(calls, request, "runs-");
}

static void a_request_is_written_as_it_was_read_and_recorded_whole(void **state)
{
	(void)state;
	for_all("request", check_request);
}

static void check_event(const struct wire *wire, json_t *request, struct choices *choices)
{
	OWNED(conversation) struct conversation read = request_read(wire, request);

	conversation_add_system(&read, "So that there is a prompt.");

	OWNED(json) json_t *event = conversation_to_event(&read);
	OWNED(conversation) struct conversation back = conversation_from_event(event);
	OWNED(json) json_t *again = conversation_to_event(&back);

	(void)choices;
	prune(event, is_exact_bytes);
	assert_same(again, event);
	for (const struct wire *const *other = wires; *other; other++) {
		OWNED(json) json_t *written = request_write(*other, &back);
		OWNED(json)
		json_t *sent = json_pack("[O?, O]", json_object_get(event, "system"),
					 json_object_get(event, "messages"));

		(void)json_object_del(written, "tools");
		assert_same_marks(written, sent, "said-");
		assert_same_marks(written, sent, "runs-");
	}
}

static void a_recorded_request_can_be_written_in_any_format(void **state)
{
	(void)state;
	for_all("request", check_event);
}

/* A first message of the system counts as the prompt only if the request has no other. */
static void drop_leading_system(json_t *event)
{
	json_t *entries = json_object_get(event, "messages");

	while (string_is(json_get_text(json_array_get(entries, 0), "role"), "system"))
		(void)json_array_remove(entries, 0);
}

static void check_changes(const struct wire *wire, json_t *request, struct choices *choices)
{
	OWNED(conversation) struct conversation read = request_read(wire, request);
	OWNED(json) json_t *before = conversation_to_event(&read);
	struct part_cursor at = { 0 };

	(void)choices;
	conversation_add_system(&read, "Added.");
	for (struct part *result; (result = messages_next(&read.messages, PART_RESULT, &at));)
		part_set_text(result, json_from_text("Replaced."));

	OWNED(json) json_t *written = request_write(wire, &read);
	OWNED(conversation) struct conversation changed = request_read(wire, written);
	OWNED(json) json_t *after = conversation_to_event(&changed);
	const json_t *entries = json_object_get(before, "messages");

	assert_true(string_ends(json_get_text(after, "system"), "Added."));
	assert_same_marks(written, request, "seen-");
	for (size_t i = 0; i < json_array_size(entries); i++) {
		json_t *entry = json_array_get(entries, i);

		/* A search for tools has no text, and no place for any. */
		if (string_is(json_get_text(entry, "role"), "tool") &&
		    !string_starts(json_get_text_or(entry, "callId", ""), "search")) {
			json_set_text(entry, "text", "Replaced.");
			(void)json_object_del(entry, "textBase64");
		}
	}
	assert_same_marks(after, before, "said-");
	drop_leading_system(before);
	drop_leading_system(after);
	assert_same(json_object_get(after, "messages"), entries);
}

static void results_and_the_system_prompt_change_and_nothing_else_does(void **state)
{
	(void)state;
	for_all("request", check_changes);
}

/* ---- Replies ---- */

static void check_reply(const struct wire *wire, json_t *whole, struct choices *choices)
{
	OWNED(reply) struct model_reply reply = read_value(wire, whole);
	OWNED(json) json_t *written = write_whole(wire, &reply), *event = reply_to_event(&reply);
	OWNED(buffer) struct buffer stream = { 0 };

	(void)choices;
	assert_same(written, whole);
	assert_same_marks(json_object_get(event, "text"), whole, "said-");
	assert_same_marks(json_object_get(event, "reasoning"), whole, "thought-");
	assert_same_marks(json_object_get(event, "toolCalls"), whole, "runs-");

	OWNED(reply) struct model_reply back = reply_from_event(event);
	OWNED(json) json_t *again = reply_to_event(&back);

	prune(event, is_exact_bytes);
	assert_same(again, event);
	assert_true(reply_write(wire, &reply, (struct reply_writing){ .stream = true }, &stream,
				&(struct error){ 0 }));

	OWNED(reply) struct model_reply folded = read_body(wire, &stream);
	OWNED(json) json_t *streamed = write_whole(wire, &folded);

	/* In a stream of Chat Completions, null means no change. */
	prune(streamed, is_null);
	prune(written, is_null);
	assert_same(streamed, written);
}

static void a_regular_reply_is_written_as_it_was_read_whole_or_streamed(void **state)
{
	(void)state;
	for_all("reply", check_reply);
}

static void assert_calls(const struct wire *wire, const struct buffer *body, const json_t *calls)
{
	OWNED(reply) struct model_reply got = read_body(wire, body);
	OWNED(json) json_t *found = marks_in_text(body->data, "runs-");
	OWNED(json) json_t *wanted = marks_in(calls, "runs-"), *read = calls_of(&got);

	assert_same(found, wanted);
	assert_same(read, calls);
	if (json_array_size(calls) > 0)
		assert_int_equal(got.stop, STOP_TOOLS);
	else /* Without its calls, a reply may end in the commentary that led up to them. */
		assert_int_equal(got.stop,
				 string_is(got.ending, "commentary") ? STOP_UNKNOWN : STOP_END);
	if (json_array_size(calls) == 0)
		assert_false(strstr(body->data, "reason\":\"tool_") ||
			     strstr(body->data, "reason\":\"function_call"));
}

static size_t calls_passed, calls_denied, calls_dropped;

static void check_calls(const struct wire *wire, json_t *whole, struct choices *choices)
{
	OWNED(reply) struct model_reply reply = read_value(wire, whole);
	OWNED(json) json_t *calls = calls_of(&reply), *kept = json_array(), *without = json_array();
	OWNED(json) json_t *sent = marks_in(whole, "runs-");

	for (size_t i = 0; i < json_array_size(calls); i++) {
		json_t *call = json_array_get(calls, i);
		const char *id = json_get_text(call, "id");

		assert_true(*id && strlen(id) <= 256);
		for (size_t earlier = 0; earlier < i; earlier++)
			assert_string_not_equal(
				id, json_get_text(json_array_get(calls, earlier), "id"));
		/* The client gets the recorded arguments, which are an object. */
		(void)json_object_del(call, "malformed");
		if (choices_chance(choices, 0.3))
			json_push(without, json_from_text(id));
		else
			json_push(kept, json_incref(call));
	}
	for (int stream = 0; stream <= 1; stream++) {
		OWNED(buffer) struct buffer body = { 0 };

		assert_true(reply_write(wire, &reply,
					(struct reply_writing){ stream, .without = without }, &body,
					&(struct error){ 0 }));
		assert_calls(wire, &body, kept);
	}
	calls_passed += json_array_size(kept);
	calls_denied += json_array_size(without);
	calls_dropped += json_object_size(sent) > json_array_size(calls);
}

static void the_calls_that_are_written_are_the_recorded_ones_but_for_the_denied(void **state)
{
	(void)state;
	for_all("reply", check_calls);
	for_all("odd_reply", check_calls);
	assert_true(calls_passed > ROUNDS && calls_denied > ROUNDS && calls_dropped > ROUNDS);
}

static void check_history(const struct wire *wire, json_t *whole, struct choices *choices)
{
	OWNED(reply) struct model_reply reply = read_value(wire, whole);
	OWNED(conversation) struct conversation next = { 0 };
	struct part_cursor at = { 0 }, call_at = { 0 }, result_at = { 0 };
	const struct part *made;

	(void)choices;
	request_add_reply(wire, &reply, &next.messages);

	struct parts *results = &messages_add(&next.messages, ROLE_TOOL)->parts;

	while ((made = messages_next(&reply.messages, PART_CALL, &at)))
		(void)parts_add_result(results, made, json_from_text("Denied."), true);

	OWNED(json) json_t *request = request_write(wire, &next);
	OWNED(conversation) struct conversation read = request_read(wire, request);

	for (at = (struct part_cursor){ 0 };
	     (made = messages_next(&reply.messages, PART_CALL, &at));) {
		const struct part *call = messages_next(&read.messages, PART_CALL, &call_at);
		const struct part *result = messages_next(&read.messages, PART_RESULT, &result_at);

		assert_string_equal(call->id, made->id);
		assert_true(*call->tool && !call->malformed && call->form == made->form);
		assert_string_equal(result->id, made->id);
		assert_true(!result->form || result->form == made->form);
	}
}

static void a_reply_goes_back_with_a_result_of_the_right_kind_for_each_call(void **state)
{
	(void)state;
	for_all("reply", check_history);
	for_all("odd_reply", check_history);
}

/* ---- Known cases ---- */

static void assert_recorded_calls(const struct wire *wire, const char *body, const char *expected)
{
	OWNED(buffer) struct buffer sent = { 0 }, text = { 0 };

	grammar_requote(body, &sent);
	grammar_requote(expected, &text);

	OWNED(reply) struct model_reply reply = read_body(wire, &sent);
	OWNED(json) json_t *calls = calls_of(&reply), *wanted = parse(&text);

	assert_same(calls, wanted);
}

static void a_call_that_the_last_event_of_a_stream_lacks_is_recorded(void **state)
{
	(void)state;
	assert_recorded_calls(
		&wire_responses,
		"data: "
		"{'type':'response.output_item.done','item':{'type':'message','content':[]}}\n\n"
		"data: {'type':'response.output_item.done','item':{'type':'function_call',"
		"'call_id':'a','name':'t','namespace':'n','arguments':'{}'}}\n\n"
		"data: "
		"{'type':'response.completed','response':{'output':[{'type':'message'}]}}\n\n",
		"[{'id':'a','tool':'t','namespace':'n','args':{}}]");
}

static void each_kind_of_call_is_recorded_with_a_name_and_its_arguments(void **state)
{
	(void)state;
	assert_recorded_calls(
		&wire_responses,
		"{'output':[{'type':'local_shell_call','call_id':'a','action':{'command':['ls']}},"
		"{'type':'shell_call','call_id':'b','action':{'commands':['ls']}},"
		"{'type':'apply_patch_call','call_id':'c','operation':{'path':'p'}},"
		"{'type':'tool_search_call','call_id':null,'arguments':{'query':'q'}}]}",
		"[{'id':'a','tool':'local_shell','args':{'command':['ls']}},"
		"{'id':'b','tool':'shell','args':{'commands':['ls']}},"
		"{'id':'c','tool':'apply_patch','args':{'path':'p'}},"
		"{'id':'cage00004','tool':'tool_search','args':{'query':'q'}}]");
	assert_recorded_calls(
		&wire_chat,
		"data: {'choices':[{'delta':{'function_call':{'name':'t','arguments':'{'}}}]}\n\n"
		"data: {'choices':[{'delta':{'function_call':{'arguments':'}'}}}]}\n\ndata: [DONE]",
		"[{'id':'cage00001','tool':'t','args':{}}]");
	assert_recorded_calls(
		&wire_chat,
		"data: "
		"{'choices':[{'delta':{'tool_calls':[{'id':'a','custom':{'name':'t','input':'l'}}]}"
		"}]}"
		"\n\ndata: {'choices':[{'delta':{'tool_calls':[{'custom':{'input':'s'}}]}}]}"
		"\n\ndata: [DONE]",
		"[{'id':'a','tool':'t','args':{'input':'ls'}}]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_request_is_written_as_it_was_read_and_recorded_whole),
		cmocka_unit_test(a_recorded_request_can_be_written_in_any_format),
		cmocka_unit_test(results_and_the_system_prompt_change_and_nothing_else_does),
		cmocka_unit_test(a_regular_reply_is_written_as_it_was_read_whole_or_streamed),
		cmocka_unit_test(
			the_calls_that_are_written_are_the_recorded_ones_but_for_the_denied),
		cmocka_unit_test(a_reply_goes_back_with_a_result_of_the_right_kind_for_each_call),
		cmocka_unit_test(a_call_that_the_last_event_of_a_stream_lacks_is_recorded),
		cmocka_unit_test(each_kind_of_call_is_recorded_with_a_name_and_its_arguments),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
