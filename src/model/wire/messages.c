/* Anthropic Messages. */
#include <string.h>

#include "model/wire/parts.h"

/* The API demands a cap. */
#define OUTPUT_TOKENS_DEFAULT 8192

#define ID_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

static const struct {
	const char *reason;
	enum reply_stop stop;
} stops[] = {
	{ "max_tokens", STOP_LENGTH },
	{ "refusal", STOP_REFUSAL },
	{ "model_context_window_exceeded", STOP_CONTEXT },
	{ "pause_turn", STOP_PAUSE },
};

static json_t *open_request(const struct model_settings *settings, const char *system,
			    json_t *tools)
{
	json_t *request = json_pack("{s:[], s:[]}", "tools", "messages");

	for (size_t i = 0; i < json_array_size(tools); i++)
		json_push(json_object_get(request, "tools"),
			  part_tool(json_array_get(tools, i), "input_schema"));
	json_set_text(request, "system", system);
	json_set_integer(request, "max_tokens",
			 settings->max_output_tokens > 0 ? settings->max_output_tokens
							 : OUTPUT_TOKENS_DEFAULT);
	/* Here caching must be asked for. Other servers of this format may not know the member. */
	if (string_is(settings->preset->api, "messages"))
		json_put(request, "cache_control", json_pack("{s:s}", "type", "ephemeral"));
	return request;
}

static void add_results(json_t *items, const struct wire_result *results, size_t count)
{
	json_t *blocks = json_array();

	for (size_t i = 0; i < count; i++)
		json_push(blocks, json_pack("{s:s, s:s, s:O, s:b}", "type", "tool_result",
					    "tool_use_id", results[i].id, "content",
					    results[i].text, "is_error", !results[i].ok));
	json_push(items, json_pack("{s:s, s:o}", "role", "user", "content", blocks));
}

static void fold_delta(struct fold *fold, json_t *block, const json_t *delta)
{
	static const char *const texts[] = { "text", "thinking", "signature" };
	const json_t *input = json_object_get(delta, "partial_json");
	json_t *citation = json_object_get(delta, "citation");

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		fold_join(fold, block, texts[i], json_object_get(delta, texts[i]));
	/* The input stays text for now, since it may never come to be whole. */
	if (json_string_length(input) > 0)
		fold_join(fold, block, "input", input);
	if (block && citation) {
		if (!json_is_array(json_object_get(block, "citations")))
			json_put(block, "citations", json_array());
		(void)fold_add(fold, json_object_get(block, "citations"), json_incref(citation));
	}
}

static void fold_usage(struct fold *fold, json_t *counts)
{
	const char *key;
	json_t *count;

	if (!json_is_object(json_object_get(fold->whole, "usage")))
		json_put(fold->whole, "usage", json_object());
	json_object_foreach (counts, key, count)
		if (!json_is_null(count))
			json_put(json_object_get(fold->whole, "usage"), key, json_incref(count));
}

static void fold_event(struct fold *fold, json_t *event)
{
	json_t *block = json_object_get(event, "content_block");
	json_t *delta = json_object_get(event, "delta");
	size_t last = json_array_size(fold->parts) - 1;
	size_t index = (size_t)json_get_integer(event, "index", (int64_t)last);

	if (part_is(event, "message_start")) {
		(void)json_object_update(fold->whole, json_object_get(event, "message"));
	} else if (part_is(event, "content_block_start") && json_is_object(block)) {
		(void)fold_add(fold, fold->parts, json_incref(block));
	} else if (part_is(event, "content_block_delta")) {
		fold_delta(fold, json_array_get(fold->parts, index < last ? index : last), delta);
	} else if (part_is(event, "message_delta")) {
		(void)json_object_update(fold->whole, delta);
		fold_usage(fold, json_object_get(event, "usage"));
	}
	fold->complete |=
		part_is(event, "message_stop") || json_get_text(fold->whole, "stop_reason");
}

static json_t *unfold(struct fold *fold)
{
	struct error ignored;

	for (size_t i = 0; i < json_array_size(fold->parts); i++) {
		json_t *block = json_array_get(fold->parts, i), *parsed = NULL;
		const json_t *text = json_object_get(block, "input");

		if (json_is_string(text) &&
		    json_parse_foreign(json_string_value(text), json_string_length(text), &parsed,
				       &ignored))
			json_put(block, "input", parsed);
	}
	json_put(fold->whole, "content", json_incref(fold->parts));
	return json_incref(fold->whole);
}

/* The input of a call that the cap cut short can be a well-formed object that lacks its end. */
static void read_call(struct model_reply *reply, json_t *block, bool cut)
{
	const char *id = json_get_text_or(block, "id", "");
	json_t *input = json_object_get(block, "input");
	OWNED(json)
	json_t *unusable = cut && !json_is_string(input) ? json_pack("[O?]", input) : NULL;
	json_t *call = part_add_call(
		reply, id[strspn(id, ID_CHARACTERS)] ? NULL : json_object_get(block, "id"),
		json_object_get(block, "name"), unusable ? unusable : input);
	const char *tool = json_get_text(call, "tool");

	json_set_text(block, "id", json_get_text(call, "id"));
	json_set_text(block, "name", *tool ? tool : "unnamed");
	if (!json_is_object(input))
		json_put(block, "input",
			 json_get_bool(call, "malformed", false)
				 ? json_object()
				 : json_incref(json_object_get(call, "args")));
}

static void read_blocks(struct model_reply *reply, const json_t *content)
{
	OWNED(json) json_t *blocks = json_array();
	size_t count = json_array_size(content);

	part_add_text(&reply->text, content);
	for (size_t i = 0; i < count; i++) {
		json_t *sent = json_array_get(content, i);
		const char *text = json_get_text_or(sent, "text", "");

		/* The API sends blank text blocks, and refuses to take them back. */
		if (!json_is_object(sent) ||
		    (part_is(sent, "text") && !text[strspn(text, " \t\r\n")]))
			continue;

		json_t *block = json_copy(sent);

		json_push(blocks, block);
		part_add_text(&reply->reasoning, json_object_get(block, "thinking"));
		if (part_is(block, "tool_use"))
			read_call(reply, block, reply->stop == STOP_LENGTH && i == count - 1);
	}
	if (json_array_size(blocks) > 0)
		json_push(reply->echo,
			  json_pack("{s:s, s:O}", "role", "assistant", "content", blocks));
}

static bool read_reply(json_t *whole, struct model_reply *reply, struct error *err)
{
	const json_t *usage = json_object_get(whole, "usage");
	const json_t *content = json_object_get(whole, "content");
	const char *reason = json_get_text(whole, "stop_reason");

	reply->usage = part_usage(usage, "input_tokens", "output_tokens", NULL);
	reply->usage.cached = part_tokens(usage, "cache_read_input_tokens");
	reply->usage.cache_write = part_tokens(usage, "cache_creation_input_tokens");
	reply->usage.input += reply->usage.cached + reply->usage.cache_write;
	for (size_t i = 0; i < COUNT_OF(stops); i++)
		if (string_is(reason, stops[i].reason))
			reply->stop = stops[i].stop;
	if (string_is(reason, "schema_enforcement_failed"))
		return error_set(err, ERR_MODEL_BAD_REPLY, "the provider disowned its reply: %s",
				 reason);
	if (!json_is_array(content) && reply->stop != STOP_REFUSAL)
		return error_set(err, ERR_MODEL_BAD_REPLY, "the reply has no content");
	reply->raw = json_incref(whole);
	read_blocks(reply, content);
	return true;
}

static void describe(json_t *item, json_t *messages)
{
	json_t *content = json_object_get(item, "content");
	size_t results = 0, count = json_array_size(content);

	for (size_t i = 0; i < count; i++) {
		const json_t *block = json_array_get(content, i);

		if (!part_is(block, "tool_result"))
			continue;
		(void)part_add_message(messages, "tool", json_object_get(block, "content"),
				       json_object_get(block, "tool_use_id"));
		results++;
	}
	if (results == 0 || results < count)
		(void)part_add_message(messages, json_get_text(item, "role"), content, NULL);
	for (size_t i = 0; i < count; i++) {
		const json_t *block = json_array_get(content, i);

		if (part_is(block, "tool_use"))
			part_describe_call(messages, json_object_get(block, "id"),
					   json_object_get(block, "name"),
					   json_object_get(block, "input"));
	}
}

const struct wire wire_messages = {
	.name = "messages",
	.path = "/messages",
	.history = "messages",
	.open = open_request,
	.add_results = add_results,
	.fold = fold_event,
	.unfold = unfold,
	.read = read_reply,
	.describe = describe,
};
