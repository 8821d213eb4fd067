/* A workload's requests on their way into another wire format, and a reply on its way back. */
#include "fuzz.h"
#include "model/conversation/recorded.h"
#include "model/gateway/allow_list.h"
#include "model/gateway/history.h"
#include "model/gateway/turns.h"
#include "model/translate/stand_in.h"
#include "model/wire/reply.h"
#include "model/wire/request.h"

/* It passes the provider's allow-list, and each of its calls is followed by one result. */
static void require_valid(const struct wire *wire, json_t *whole)
{
	struct part_cursor calls = { 0 }, results = { 0 };
	struct error err;

	wire_address(wire, whole, "pinned", false);
	REQUIRE(allow_list_check(wire, NULL, whole, &err));

	OWNED(conversation) struct conversation read = request_read(wire, whole);

	REQUIRE(messages_count(&read.messages, PART_CALL) ==
		messages_count(&read.messages, PART_RESULT));
	for (const struct part *call; (call = messages_next(&read.messages, PART_CALL, &calls));)
		REQUIRE(string_is(call->id,
				  messages_next(&read.messages, PART_RESULT, &results)->id));
}

static void require_acceptable(const struct outgoing *request, struct buffer *body)
{
	OWNED(json) json_t *whole = NULL;
	struct error err;

	buffer_add(body, request->history.text.data, request->history.text.length);
	REQUIRE(hash_equal(hash_bytes(body->data, body->length),
			   hash_finish((struct sha256_ctx[]){ request->history.sent })));
	buffer_add_text(body, "]}");
	REQUIRE(json_parse(body->data, body->length, &whole, &err));
	json_overlay(whole, request->rest);
	require_valid(request->wire, whole);
	json_add_compact(body, request->rest);
}

/* The workload finds the very calls that were judged. */
static void require_same_calls(const struct wire *wire, const struct model_reply *given,
			       bool stream)
{
	OWNED(buffer) struct buffer body = { 0 };
	OWNED(reply) struct model_reply again = { 0 };
	struct part_cursor at = { 0 }, at_again = { 0 };
	struct error err;

	if (!reply_write(wire, given, (struct reply_writing){ .stream = stream }, &body, &err) ||
	    !reply_read(wire, &(struct response){ 200, NULL, body.data, body.length },
			(struct reply_reading){ 0 }, &again, &err))
		return;
	REQUIRE(messages_count(&again.messages, PART_CALL) ==
		messages_count(&given->messages, PART_CALL));
	for (const struct part *call; (call = messages_next(&given->messages, PART_CALL, &at));) {
		const struct part *found = messages_next(&again.messages, PART_CALL, &at_again);

		REQUIRE(string_is(call->tool, found->tool));
		REQUIRE(again.stop == STOP_LENGTH || json_equal(call->args, found->args));
	}
}

static void answer(const struct translation *translation, struct fuzz_part sent, struct hash place,
		   struct memo *turns)
{
	OWNED(buffer) struct buffer body = { 0 };
	OWNED(reply) struct model_reply reply = { 0 };
	struct error err;

	buffer_add(&body, sent.bytes, sent.size);
	if (!reply_read(translation->to,
			&(struct response){ 200, NULL, buffer_text(&body), sent.size },
			(struct reply_reading){ 0 }, &reply, &err))
		return;

	OWNED(reply) struct model_reply given = translation_reply(translation, &reply, "pinned", 1);

	require_same_calls(translation->from, &given, false);
	require_same_calls(translation->from, &given, true);
	turns_remember(turns, translation->to, place, &reply, NULL);
}

/* Appends what would be sent, or else the refusal. */
static bool relay(struct history *history, const struct model_settings *settings,
		  const struct wire *from, struct fuzz_part body, struct fuzz_part reply,
		  struct buffer *out)
{
	OWNED(intake) struct intake intake = { 0 };
	struct translation translation = { 0 };
	struct outgoing request = { 0 };
	struct error err;
	bool ok = steps_read(&history->steps, from, body.bytes, body.size, &intake, &err) &&
		  history_open_translation(history, settings, &intake, &translation, &err);

	if (ok) {
		REQUIRE(history_rewrite(history, &intake, &translation, &request, &err));
		require_acceptable(&request, out);
		fuzz_require_recordable(translation.dropped);
		answer(&translation, reply, request.history.place, &history->turns);
	} else {
		buffer_printf(out, "%s: %s", err.code, err.message);
	}
	outgoing_free(&request);
	translation_free(&translation);
	return ok;
}

/* Without a reply between them, the second request fares the same whether or not the first came. */
static bool converse(const struct model_settings *settings, const struct wire *from,
		     struct fuzz_part input)
{
	const struct gateway_hooks hooks = { .instructions = "Rules" };
	struct history warm = { &hooks }, cold = { &hooks };
	const struct fuzz_part first = fuzz_next_part(&input), second = fuzz_next_part(&input);
	const struct fuzz_part none = { "", 0 };
	OWNED(buffer) struct buffer before = { 0 }, after = { 0 }, alone = { 0 };
	bool accepted = relay(&warm, settings, from, first, input, &before);

	(void)relay(&warm, settings, from, second, none, &after);
	(void)relay(&cold, settings, from, second, none, &alone);
	REQUIRE(input.size > 0 || string_is(after.data, alone.data));
	history_free(&warm);
	history_free(&cold);
	return accepted;
}

/* A trusted model gets a request that the gateway let through, in its own format or another. */
static void defer(const struct model_settings *settings, const struct wire *from,
		  struct fuzz_part input)
{
	const struct fuzz_part sent = fuzz_next_part(&input);
	const struct stand_in stand_in = { &(struct model){ settings }, .side_task = "the",
					   .request = "Edit." };
	OWNED(json) json_t *request = NULL, *whole = NULL;
	OWNED(buffer) struct buffer body = { 0 };
	struct translation translation = { 0 };
	struct error err;

	if (json_parse(sent.bytes, sent.size, &request, &err) &&
	    allow_list_check(from, NULL, request, &err) &&
	    stand_in_write(
		    &stand_in,
		    &(struct exchange_setup){ .wire = from, .body = sent.bytes, .size = sent.size },
		    &translation, &body, &err)) {
		REQUIRE(json_parse(body.data, body.length, &whole, &err));
		require_valid(settings->wire, whole);
	}
	translation_free(&translation);
}

/* Form feeds part two requests, and the reply to the first. */
bool fuzz_translation(const char *bytes, size_t size)
{
	bool accepted = false;

	for (const struct wire *const *to = wires; *to; to++) {
		OWNED(json)
		json_t *config =
			json_pack("{s:s, s:s, s:s, s:b}", "model", "vllm/pinned", "baseUrl",
				  "http://127.0.0.1:1/v1", "api", (*to)->name, "translate", true);
		struct model_settings settings = { 0 };
		struct error err;

		REQUIRE(model_settings_read(config, &settings, &err));
		for (const struct wire *const *from = wires; *from; from++) {
			defer(&settings, *from, (struct fuzz_part){ bytes, size });
			if (*from != *to)
				accepted |= converse(&settings, *from,
						     (struct fuzz_part){ bytes, size });
		}
		model_settings_free(&settings);
	}
	return accepted;
}
