/* OpenAI Chat Completions, as the many servers that speak it really do. */
#include "model/wire/chat_completions/format.h"

#include <ctype.h>
#include <string.h>

#include "model/codes.h"
#include "model/wire/call.h"
#include "model/wire/content.h"
#include "model/wire/dialect.h"
#include "model/wire/ending.h"
#include "model/wire/members.h"
#include "model/wire/usage.h"
#include "model/wire/values.h"
#include "model/wire/wire.h"

static const struct call_form function_call = {
	"function", "id", "arguments", ARGS_AS_JSON_TEXT, .wrapper = "function",
};
static const struct call_form custom_call = {
	"custom", "id", "input", ARGS_AS_FREE_TEXT, .wrapper = "custom",
};

static const struct content_style style = { "content", "text" };

/* ---- Requests ---- */

static json_t *open_request(const struct request_options *options)
{
	json_t *request = json_object();

	if (options->max_output_tokens > 0)
		json_set_integer(request, options->output_cap, options->max_output_tokens);
	if (options->stream)
		json_put(request, "stream_options", json_pack("{s:b}", "include_usage", true));
	return request;
}

static bool pin(json_t *request)
{
	if (!json_get_bool(request, "stream", false) ||
	    json_get_bool(json_object_get(request, "stream_options"), "include_usage", false))
		return false;
	/* Without this chunk, reasoning tokens would escape the budget. */
	json_put(request, "stream_options", json_pack("{s:b}", "include_usage", true));
	return true;
}

/* Of a call or of a tool. Servers leave out the type, or fill the unused wrapper with null. */
static const struct call_form *form_of(const json_t *object)
{
	bool is_custom = json_is_object(json_object_get(object, "custom")) &&
			 (has_type(object, "custom") ||
			  !json_is_object(json_object_get(object, "function")));

	return is_custom ? &custom_call : &function_call;
}

static void read_tool(json_t *tool, struct parts *tools)
{
	(void)offer_read(tool, form_of(tool)->wrapper, "parameters", tools);
}

static json_t *write_tool(const struct part *tool)
{
	json_t *written = offer_write(tool, form_of(tool->rest)->wrapper, "parameters");

	if (!tool->rest)
		json_set_text(written, "type", "function");
	return written;
}

/* ---- Items ---- */

/* All that the parts say as reasoning, without the white space by which servers join its pieces. */
static void squeeze_reasoning(const struct parts *parts, struct buffer *out)
{
	size_t kept = 0;

	parts_get_reasoning(parts, out);
	for (size_t i = 0; i < out->length; i++)
		if (!isspace((unsigned char)out->data[i]))
			out->data[kept++] = out->data[i];
	buffer_truncate(out, kept);
}

static bool only_repeats(const struct message *message, const char *place)
{
	OWNED(buffer) struct buffer found = { 0 }, more = { 0 };
	OWNED(message) struct message trial = { .rest = members_copy(message->rest) };

	content_read(trial.rest, place, PART_REASONING, NULL, &trial.parts);
	squeeze_reasoning(&message->parts, &found);
	squeeze_reasoning(&trial.parts, &more);
	return found.length > 0 &&
	       memmem(found.data, found.length, buffer_text(&more), more.length);
}

/* Servers say the same under several names. What adds nothing stays opaque. */
static void read_reasoning(struct message *message)
{
	static const char *const places[] = { "reasoning_content", "reasoning",
					      "reasoning_text",	   "thinking",
					      "reasoning_details", "thinking_blocks" };

	for (size_t i = 0; i < COUNT_OF(places); i++)
		if (json_object_get(message->rest, places[i]) && !only_repeats(message, places[i]))
			content_read(message->rest, places[i], PART_REASONING, NULL,
				     &message->parts);
}

static struct message read_item(json_t *item)
{
	struct message message = item_read(item);
	const json_t *calls = json_object_get(item, "tool_calls");

	if (message.role == ROLE_TOOL) {
		struct part *result = parts_add(&message.parts, PART_RESULT, NULL);

		result->id = member_take_name(message.rest, "tool_call_id");
		content_read_inner(message.rest, "content", result);
	} else {
		read_reasoning(&message);
		content_read(message.rest, "content", PART_TEXT, NULL, &message.parts);
		content_read(message.rest, "refusal", PART_REFUSAL, NULL, &message.parts);
	}
	for (size_t i = 0; i < json_array_size(calls); i++)
		(void)call_read(form_of(json_array_get(calls, i)), json_array_get(calls, i),
				&message.parts);
	if (json_array_size(calls) > 0)
		(void)json_object_del(message.rest, "tool_calls");
	return message;
}

static void write_part(json_t *item, const struct part *part)
{
	if (part->kind == PART_CALL) {
		json_push(member_list(item, "tool_calls"), call_write(&function_call, part));
	} else if (part->kind == PART_RESULT) {
		member_put_name(item, "tool_call_id", part->id);
		content_write_inner(item, part, style);
	} else {
		content_write(item, part, style);
	}
}

/* An item holds one result at most. */
static void write_item(const struct message *message, json_t *items)
{
	json_t *item = item_write(message);

	json_push(items, item);
	for (size_t i = 0; i < message->parts.count; i++) {
		const struct part *part = &message->parts.items[i];

		if (i > 0 && part->kind == PART_RESULT) {
			item = json_pack("{s:s}", "role", "tool");
			json_push(items, item);
		}
		write_part(item, part);
	}
}

/* Without any text, the content must be null beside calls, and "" elsewhere. */
static void make_history(struct message *message)
{
	json_t *rest = item_write(message);
	bool has_calls = false;

	for (size_t i = 0; i < message->parts.count; i++)
		has_calls |= message->parts.items[i].kind == PART_CALL;
	json_put(rest, "content", has_calls ? json_null() : json_from_text(""));
	json_decref(message->rest);
	message->rest = rest;
}

/* ---- Replies ---- */

/* A router gives the word of the provider behind it too, and its own may hide a block or a fault.
 */
static void read_ending(const json_t *choice, struct model_reply *reply)
{
	const char *native = json_get_text_or(choice, "native_finish_reason", "");
	enum reply_stop behind = ending_find(native);

	ending_read(reply, json_get_text(choice, "finish_reason"));
	if (behind == STOP_REFUSAL ||
	    (reply->stop == STOP_END && (behind == STOP_LENGTH || strstr(native, "MALFORMED"))))
		ending_read(reply, native);
	if (json_string_length(json_object_get(json_object_get(choice, "message"), "refusal")) > 0)
		reply->stop = STOP_REFUSAL;
}

static void list_lone_block(json_t *item, const char *place)
{
	if (json_object_size(json_object_get(item, place)) > 0)
		json_put(item, place, json_pack("[O]", json_object_get(item, place)));
}

/* Leaves nothing in which a client could find a call, but the parts that are calls. */
static struct message read_answer(json_t *sent)
{
	OWNED(json) json_t *item = members_copy(sent);
	OWNED(json) json_t *legacy = member_take(item, "function_call");

	list_lone_block(item, "content");
	list_lone_block(item, "reasoning");
	json_set_text(item, "role", "assistant");
	if (json_object_size(legacy) > 0 &&
	    json_array_size(json_object_get(item, "tool_calls")) == 0)
		json_put(item, "tool_calls", json_pack("[{s:O}]", "function", legacy));

	struct message message = read_item(item);

	(void)json_object_del(message.rest, "tool_calls");
	if (!json_is_null(json_object_get(message.rest, "content")))
		(void)json_object_del(message.rest, "content");
	for (size_t i = 0; i < message.parts.count; i++) {
		const struct part *part = &message.parts.items[i];

		if (part->kind == PART_CALL)
			(void)json_object_del(part->rest,
					      part->form == &custom_call ? "function" : "custom");
	}
	return message;
}

/* Only the first choice is read, and only that one is written. */
static bool read_reply(json_t *whole, struct model_reply *reply, struct error *err)
{
	json_t *choice = json_array_get(json_object_get(whole, "choices"), 0);
	json_t *message = json_object_get(choice, "message");
	const char *finish = json_get_text_or(choice, "finish_reason", "");

	reply->usage = usage_read(json_object_get(whole, "usage"), "prompt_tokens",
				  "completion_tokens", "prompt_tokens_details");
	read_ending(choice, reply);
	reply->raw = json_incref(message ? message : choice);
	if (string_is(finish, "error") && reply->stop != STOP_REFUSAL)
		return error_set(err, ERR_MODEL_UNAVAILABLE,
				 "the provider failed during the reply");
	if (!json_is_object(message))
		return reply->stop == STOP_REFUSAL ||
		       error_set(err, ERR_MODEL_BAD_REPLY, "the reply has no choices[0].message");
	/* Before they are read, since here two bytes make a call. */
	if (!values_check_calls(json_array_size(json_object_get(message, "tool_calls")), err))
		return reply->stop == STOP_REFUSAL;
	messages_push(&reply->messages, read_answer(message));

	json_t *around = members_copy(choice);

	(void)json_object_del(around, "message");
	(void)json_object_del(around, "delta");
	reply->rest = members_copy(whole);
	json_put(reply->rest, "choices", json_pack("[o]", around));
	return true;
}

static const char *finish_reason(enum reply_stop stop, const char *sent)
{
	if (stop == STOP_TOOLS)
		return "tool_calls";
	if (*sent && ending_find(sent) != STOP_TOOLS)
		return sent;
	if (stop == STOP_REFUSAL)
		return "content_filter";
	return stop == STOP_LENGTH ? "length" : "stop";
}

static json_t *write_reply(const struct model_reply *reply)
{
	const struct messages *messages = &reply->messages;
	json_t *sent = json_array_get(json_object_get(reply->rest, "choices"), 0);
	json_t *whole = members_copy(reply->rest), *choice = members_copy(sent);
	json_t *message = members_copy(messages->count > 0 ? messages->items[0].rest : NULL);

	json_set_text(message, "role", "assistant");
	for (size_t i = 0; i < messages->count; i++)
		for (size_t j = 0; j < messages->items[i].parts.count; j++)
			write_part(message, &messages->items[i].parts.items[j]);
	members_fill(message, json_pack("{s:n}", "content"));
	json_set_integer(choice, "index", 0);
	json_put(choice, "message", message);
	json_set_text(choice, "finish_reason",
		      finish_reason(reply->stop, json_get_text_or(sent, "finish_reason", "")));
	members_fill(whole, json_pack("{s:s, s:i, s:s}", "id", "chatcmpl-cage", "created", 0,
				      "model", ""));
	json_set_text(whole, "object", "chat.completion");
	json_put(whole, "choices", json_pack("[o]", choice));
	return whole;
}

const struct wire wire_chat = {
	.name = "chat",
	.path = "/chat/completions",

	.allowed = chat_completions_allowed,
	.history = "messages",
	.output_cap = "max_tokens",
	.output_cap_varies = true,
	.open = open_request,
	.pin = pin,
	.read_tool = read_tool,
	.write_tool = write_tool,
	.read_item = read_item,
	.write_item = write_item,
	.make_history = make_history,

	.leaves_calls_in_text = true,
	.read_reply = read_reply,
	.write_reply = write_reply,

	.last_data = "[DONE]",
	.fold = chat_completions_fold,
	.unfold = chat_completions_unfold,
	.write_events = chat_completions_write_events,
	.idling = { chat_completions_write_idle },

	.dialect = &chat_completions_dialect,
};
