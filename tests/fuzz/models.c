/* What a provider answers, what a foreign workload asks, and text on its way to a model. */
#include <string.h>

#include "base/text.h"
#include "fuzz.h"
#include "model/conversation/recorded.h"
#include "model/defence/defence.h"
#include "model/gateway/count.h"
#include "model/gateway/history.h"
#include "model/gateway/pin.h"
#include "model/gateway/route.h"
#include "model/provider/estimate.h"
#include "model/provider/helper/scrub.h"
#include "model/wire/reply.h"
#include "model/wire/request.h"

#define KEY "made/up+key-42"

/* Whoever reads what we write finds the calls that we recorded. */
static void require_same_calls(const struct wire *wire, const struct model_reply *reply,
			       const json_t *calls, bool stream)
{
	OWNED(buffer) struct buffer body = { 0 };
	OWNED(reply) struct model_reply again = { 0 };
	struct part_cursor at = { 0 };
	struct error err;

	/* Writing can nest a value deeper, or add to a count, past a limit on reading. */
	if (!reply_write(wire, reply, (struct reply_writing){ .stream = stream }, &body, &err) ||
	    !reply_read(wire, &(struct response){ 200, NULL, body.data, body.length },
			(struct reply_reading){ 0 }, &again, &err))
		return;
	REQUIRE(messages_count(&again.messages, PART_CALL) == json_array_size(calls));
	for (size_t i = 0; i < json_array_size(calls); i++) {
		const struct part *call = messages_next(&again.messages, PART_CALL, &at);
		const json_t *recorded = json_array_get(calls, i);

		REQUIRE(string_is(call->id, json_get_text(recorded, "id")));
		REQUIRE(string_is(call->tool, json_get_text(recorded, "tool")));
		REQUIRE(again.stop == STOP_LENGTH ||
			json_equal(call->args, json_object_get(recorded, "args")));
	}
}

static bool read_reply(const struct wire *wire, const struct response *response, json_t *ids)
{
	OWNED(reply) struct model_reply reply = { 0 };
	OWNED(conversation) struct conversation next = { 0 };
	OWNED(json) json_t *tools = json_pack("[{s:s}]", "name", "exec");
	struct error err;

	if (!reply_read(wire, response, (struct reply_reading){ ids, ids != NULL, tools }, &reply,
			&err))
		return false;
	request_add_reply(wire, &reply, &next.messages);

	OWNED(json) json_t *event = reply_to_event(&reply), *request = request_write(wire, &next);
	const json_t *calls = json_object_get(event, "toolCalls");

	fuzz_require_recordable(event);
	fuzz_require_recordable(request);
	for (size_t i = 0; i < json_array_size(calls); i++) {
		const json_t *call = json_array_get(calls, i);

		REQUIRE(*json_get_text_or(call, "id", "") && json_get_text(call, "tool"));
		REQUIRE(json_is_object(json_object_get(call, "args")));
	}
	require_same_calls(wire, &reply, calls, false);
	require_same_calls(wire, &reply, calls, true);
	return true;
}

bool fuzz_reply(const char *bytes, size_t size)
{
	OWNED(buffer) struct buffer body = { 0 };
	bool accepted = false;

	buffer_add(&body, bytes, size);

	struct response response = { 200, NULL, buffer_text(&body), size };

	for (const struct wire *const *wire = wires; *wire; wire++) {
		OWNED(json) json_t *ids = json_object();

		(void)read_reply(*wire, &response, ids);
		accepted |= read_reply(*wire, &response, NULL);

		struct reply_usage usage = estimate_failure(*wire, &response, size, true);

		REQUIRE(usage.input >= 0 && usage.output >= 0);
	}
	response.status = size % 2 ? 400 : 429;
	REQUIRE(!read_reply(&wire_chat, &response, NULL));
	REQUIRE(failure_asked_wait_ms(&response) >= -1);
	return accepted;
}

static void scrub_in_chunks(const char *bytes, size_t size, size_t chunk, struct buffer *out)
{
	struct scrub scrub = { KEY };

	for (size_t at = 0; at < size; at += chunk)
		scrub_feed(&scrub, bytes + at, size - at < chunk ? size - at : chunk, out);
	scrub_finish(&scrub, out);
}

bool fuzz_scrub(const char *bytes, size_t size)
{
	OWNED(buffer) struct buffer whole = { 0 }, cut = { 0 };

	scrub_in_chunks(bytes, size, size, &whole);
	scrub_in_chunks(bytes, size, 1 + size % 7, &cut);
	REQUIRE(!memmem(buffer_text(&whole), whole.length, KEY, strlen(KEY)));
	REQUIRE(whole.length == cut.length);
	REQUIRE(memcmp(buffer_text(&whole), buffer_text(&cut), cut.length) == 0);
	return strstr(buffer_text(&whole), SCRUB_MARK);
}

/* Appends the history that would be sent, or else the refusal. */
static bool relay(struct history *history, const struct model_settings *settings,
		  const struct wire *wire, const char *bytes, size_t size, struct buffer *out)
{
	OWNED(intake) struct intake intake = { 0 };
	struct outgoing request;
	struct error err;

	if (!steps_read(&history->steps, wire, bytes, size, &intake, &err)) {
		buffer_printf(out, "%s: %s", err.code, err.message);
		return false;
	}
	(void)pin_request(settings, wire, intake.rest);
	REQUIRE(history_rewrite(history, &intake, &(struct translation){ 0 }, &request, &err));
	REQUIRE(wire->stream_path
			? !json_object_get(request.rest, "model")
			: string_is(json_get_text(request.rest, "model"), settings->name));

	OWNED(json)
	json_t *event = record_request(&history->record, wire, request.rest, &request.history, 1);

	fuzz_require_recordable(event);
	buffer_add(out, request.history.text.data, request.history.text.length);
	json_add_compact(out, request.rest);
	outgoing_free(&request);
	return true;
}

/* A form feed parts two bodies. The second must fare the same whether or not the first came. */
static bool relay_twice(const struct model_settings *settings, const struct wire *wire,
			const char *bytes, size_t size)
{
	const struct gateway_hooks hooks = { .instructions = "Rules" };
	struct history warm = { &hooks }, cold = { &hooks };
	const char *cut = memchr(bytes, '\f', size), *second = cut ? cut + 1 : bytes;
	size_t second_size = size - (size_t)(second - bytes);
	OWNED(buffer) struct buffer first = { 0 }, after = { 0 }, alone = { 0 };

	(void)relay(&warm, settings, wire, bytes, cut ? (size_t)(cut - bytes) : size, &first);
	(void)relay(&warm, settings, wire, second, second_size, &after);

	bool accepted = relay(&cold, settings, wire, second, second_size, &alone);

	REQUIRE(string_is(after.data, alone.data));
	history_free(&warm);
	history_free(&cold);
	return accepted;
}

static void count_tokens(const struct wire *wire, const char *bytes, size_t size)
{
	struct answer answer = { 0 };
	struct error err;

	if (wire->counting.path &&
	    count_answer(wire, &(struct allowance){ 0 }, bytes, size, &answer, &err))
		REQUIRE(answer.status == 200);
	answer_free(&answer);
}

static bool route_as_path(const char *bytes, size_t size)
{
	OWNED(json) json_t *head = json_pack("{s:s, s:s}", "method", "POST", "alt", "sse");
	struct route route = { 0 };
	struct error err;

	json_set_bytes(head, "path", bytes, size);

	bool is_served = route_find(head, &route, &err);

	REQUIRE(route.wire);
	return is_served;
}

bool fuzz_gateway(const char *bytes, size_t size)
{
	OWNED(json)
	json_t *config = json_pack("{s:s, s:s, s:i}", "model", "vllm/pinned", "baseUrl",
				   "http://127.0.0.1:1/v1", "maxOutputTokens", 100);
	struct model_settings settings = { 0 };
	bool accepted = route_as_path(bytes, size);
	struct error err;

	REQUIRE(model_settings_read(config, &settings, &err));
	for (const struct wire *const *wire = wires; *wire; wire++) {
		accepted = relay_twice(&settings, *wire, bytes, size) || accepted;
		count_tokens(*wire, bytes, size);
	}
	model_settings_free(&settings);
	return accepted;
}

bool fuzz_untrusted(const char *bytes, size_t size)
{
	const struct defences defences = { DEFENCE_DELIMIT | (size % 2 ? DEFENCE_DATAMARK : 0),
					   UNTRUSTED_LIMIT_DEFAULT };
	OWNED(buffer) struct buffer framed = { 0 };

	defences_apply(&defences, bytes, size, &framed);
	REQUIRE(text_is_clean(buffer_text(&framed), framed.length));

	const char *start = strstr(buffer_text(&framed), UNTRUSTED_START);
	const char *end = strstr(buffer_text(&framed), UNTRUSTED_END);

	REQUIRE(start && !strstr(start + 1, UNTRUSTED_START));
	REQUIRE(end && !strstr(end + 1, UNTRUSTED_END));
	return true;
}
