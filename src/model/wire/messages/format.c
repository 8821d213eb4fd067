/* Anthropic Messages. */
#include "model/wire/messages/format.h"

#include <string.h>

#include "model/codes.h"
#include "model/wire/call.h"
#include "model/wire/content.h"
#include "model/wire/dialect.h"
#include "model/wire/ending.h"
#include "model/wire/members.h"
#include "model/wire/messages/schema.h"
#include "model/wire/messages/thinking.h"
#include "model/wire/usage.h"
#include "model/wire/wire.h"

static const struct {
	const char *reason;
	enum reply_stop stop;
} stops[] = {
	{ "end_turn", STOP_END },     { "max_tokens", STOP_LENGTH },
	{ "refusal", STOP_REFUSAL },  { "model_context_window_exceeded", STOP_CONTEXT },
	{ "pause_turn", STOP_PAUSE }, { "tool_use", STOP_TOOLS },
};

static const struct call_form tool_use = {
	"tool_use",
	"id",
	"input",
	ARGS_AS_OBJECT,
	"tool_result",
	"tool_use_id",
	.group = "toolset_name",
};

static const struct content_style style = { "content", "text" };

/* ---- Requests ---- */

static json_t *open_request(const struct request_options *options)
{
	json_t *request = json_object();

	json_set_integer(request, options->output_cap,
			 options->max_output_tokens > 0 ? options->max_output_tokens
							: thinking_default_cap(request));
	/* Here caching must be asked for. Other servers of this format may not know the member. */
	if (options->native)
		json_put(request, "cache_control", json_pack("{s:s}", "type", "ephemeral"));
	return request;
}

static bool pin(json_t *request)
{
	thinking_make_room(request);
	return false;
}

static void read_tool(json_t *tool, struct parts *tools)
{
	(void)offer_read(tool, NULL, "input_schema", tools);
}

static json_t *write_tool(const struct part *tool)
{
	json_t *written = offer_write(tool, NULL, "input_schema");

	if (!tool->rest)
		json_put(written, "input_schema", messages_mend_schema(tool->args));
	return written;
}

/* ---- Items ---- */

/* It stays in the block's `rest` too, and is read only for the record and for a translation. */
static void read_added_tool(const json_t *change, struct parts *tools)
{
	json_t *tool = json_object_get(json_object_get(change, "tool"), "definition");

	if (tool && has_type(change, "tool_addition"))
		read_tool(tool, tools);
}

static bool read_tool_block(json_t *block, struct parts *parts)
{
	if (has_type(block, tool_use.type)) {
		(void)call_read(&tool_use, block, parts);
		return true;
	}
	if (!has_type(block, tool_use.result_type))
		return false;

	struct part *result = parts_add(parts, PART_RESULT, NULL);

	result->rest = members_copy(block);
	result->id = member_take_name(result->rest, tool_use.result_id);
	result->failed = json_get_bool(block, "is_error", false) ||
			 string_is(json_get_text(block, "status"), "failed");
	content_read_inner(result->rest, "content", result);
	return true;
}

static struct message read_item(json_t *item)
{
	struct message message = item_read(item);

	content_read(message.rest, "content", PART_TEXT, read_tool_block, &message.parts);
	for (size_t i = 0; i < message.parts.count; i++) {
		struct part *part = &message.parts.items[i];
		const json_t *compacted = json_object_get(part->rest, "tool_changes");

		read_added_tool(part->rest, &part->inner);
		for (size_t j = 0; j < json_array_size(compacted); j++)
			read_added_tool(json_array_get(compacted, j), &part->inner);
	}
	return message;
}

/* A search result whose text was replaced still needs a list. */
static void complete_search_results(const json_t *blocks)
{
	for (size_t i = 0; i < json_array_size(blocks); i++) {
		json_t *block = json_array_get(blocks, i);

		if (has_type(block, "search_result") && json_get_text(block, "content"))
			(void)content_as_list(block, style);
	}
}

static json_t *write_result(const struct part *result)
{
	json_t *block = result->rest ? members_copy(result->rest)
				     : json_pack("{s:s, s:b}", "type", tool_use.result_type,
						 "is_error", result->failed);

	member_put_name(block, tool_use.result_id, result->id);
	content_write_inner(block, result, style);
	complete_search_results(json_object_get(block, "content"));
	return block;
}

static void write_parts(json_t *item, const struct parts *parts)
{
	for (size_t i = 0; i < parts->count; i++) {
		const struct part *part = &parts->items[i];

		if (part->kind == PART_CALL)
			json_push(content_as_list(item, style), call_write(&tool_use, part));
		else if (part->kind == PART_RESULT)
			json_push(content_as_list(item, style), write_result(part));
		else
			content_write(item, part, style);
	}
}

static void write_item(const struct message *message, json_t *items)
{
	json_t *item = item_write(message);

	if (message->role == ROLE_TOOL && !message->rest)
		json_set_text(item, "role", "user");
	write_parts(item, &message->parts);
	json_push(items, item);
}

/* The API sends blank text blocks, and refuses to take them back. */
static bool is_blank(const struct part *part, const void *context)
{
	const char *text = part->text ? json_string_value(part->text) : "";

	return content_is_stray(part, context) ||
	       (part->kind == PART_TEXT && !text[strspn(text, " \t\r\n")]);
}

static void make_history(struct message *message)
{
	parts_remove_if(&message->parts, is_blank, NULL);
	if (message->parts.count == 0)
		message_free(message);
}

/* ---- Replies ---- */

/* The input of a call that the cap cut short can be a well-formed object that lacks its end. */
static void distrust_last_call(struct parts *parts)
{
	struct part *last = parts->count > 0 ? &parts->items[parts->count - 1] : NULL;

	if (last && last->kind == PART_CALL && !json_is_string(last->sent_args)) {
		OWNED(json) json_t *unusable = json_pack("[O?]", last->sent_args);

		call_set_malformed(last, unusable);
	}
}

static bool read_reply(json_t *whole, struct model_reply *reply, struct error *err)
{
	const json_t *usage = json_object_get(whole, "usage");
	json_t *content = json_object_get(whole, "content");
	const char *reason = json_get_text(whole, "stop_reason");

	reply->usage = usage_read(usage, "input_tokens", "output_tokens", NULL);
	reply->usage.cached = usage_count(usage, "cache_read_input_tokens");
	reply->usage.cache_write = usage_count(usage, "cache_creation_input_tokens");
	reply->usage.input += reply->usage.cached + reply->usage.cache_write;
	ending_read(reply, reason);
	if (string_is(reason, "schema_enforcement_failed"))
		return error_set(err, ERR_MODEL_BAD_REPLY, "the provider disowned its reply: %s",
				 reason);
	if (!json_is_array(content) && !json_is_string(content) && reply->stop != STOP_REFUSAL)
		return error_set(err, ERR_MODEL_BAD_REPLY, "the reply has no content");
	reply->raw = json_incref(whole);
	reply->rest = members_copy(whole);
	(void)json_object_del(reply->rest, "content");

	OWNED(json)
	json_t *item = json_pack("{s:s, s:O*}", "role", "assistant", "content", content);

	messages_push(&reply->messages, read_item(item));
	if (reply->stop == STOP_LENGTH)
		distrust_last_call(&reply->messages.items[0].parts);
	return true;
}

static const char *stop_reason(enum reply_stop stop, const char *sent)
{
	if (sent && stop != STOP_TOOLS && ending_find(sent) != STOP_TOOLS)
		return sent;
	for (size_t i = 0; i < COUNT_OF(stops); i++)
		if (stops[i].stop == stop)
			return stops[i].reason;
	return "end_turn";
}

static json_t *write_reply(const struct model_reply *reply)
{
	json_t *whole = members_copy(reply->rest);

	members_fill(whole,
		     json_pack("{s:s, s:s, s:s, s:s, s:n}", "id", "msg_cage", "type", "message",
			       "role", "assistant", "model", "", "stop_sequence"));
	for (size_t i = 0; i < reply->messages.count; i++)
		write_parts(whole, &reply->messages.items[i].parts);
	(void)content_as_list(whole, style);
	json_set_text(whole, "stop_reason",
		      stop_reason(reply->stop, json_get_text(reply->rest, "stop_reason")));
	json_put(whole, "usage", members_copy(json_object_get(whole, "usage")));
	members_fill(json_object_get(whole, "usage"),
		     json_pack("{s:I, s:I}", "input_tokens", (json_int_t)reply->usage.input,
			       "output_tokens", (json_int_t)reply->usage.output));
	return whole;
}

const struct wire wire_messages = {
	.name = "messages",
	.path = "/messages",
	.base_lacks_version = true,
	.version_header = "anthropic-version",
	.version = "2023-06-01",
	.counting = { "/messages/count_tokens", .member = "input_tokens" },

	.allowed = messages_allowed,
	.history = "messages",
	.system = "system",
	.output_cap = "max_tokens",
	.unstreamed_max = 21333,
	.open = open_request,
	.pin = pin,
	.read_tool = read_tool,
	.write_tool = write_tool,
	.read_item = read_item,
	.write_item = write_item,
	.make_history = make_history,

	.id_characters = PLAIN_CHARACTERS,
	.read_reply = read_reply,
	.write_reply = write_reply,

	.fold = messages_fold,
	.unfold = messages_unfold,
	.write_events = messages_write_events,
	.names_events = true,
	.idling = { messages_write_idle },

	.dialect = &messages_dialect,
};
