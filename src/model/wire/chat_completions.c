/* OpenAI Chat Completions, as the many servers that speak it really do. */
#include <string.h>

#include "model/wire/parts.h"

static json_t *open_request(const struct model_settings *settings, const char *system,
			    json_t *tools)
{
	const char *cap = settings->preset->output_cap;
	json_t *request = json_object(), *offered = json_array(), *messages = json_array();

	for (size_t i = 0; i < json_array_size(tools); i++)
		json_push(offered, json_pack("{s:s, s:o}", "type", "function", "function",
					     part_tool(json_array_get(tools, i), "parameters")));
	if (system)
		json_push(messages, json_pack("{s:s, s:o}", "role", "system", "content",
					      json_from_text(system)));
	if (settings->max_output_tokens > 0)
		json_set_integer(request, cap ? cap : "max_tokens", settings->max_output_tokens);
	if (settings->stream)
		json_put(request, "stream_options", json_pack("{s:b}", "include_usage", true));
	json_put(request, "tools", offered);
	json_put(request, "messages", messages);
	return request;
}

static void add_results(json_t *items, const struct wire_result *results, size_t count)
{
	for (size_t i = 0; i < count; i++)
		json_push(items, json_pack("{s:s, s:s, s:O}", "role", "tool", "tool_call_id",
					   results[i].id, "content", results[i].text));
}

/* The member `key`, made with `make` unless it already has that type. */
static json_t *container(json_t *object, const char *key, json_type type, json_t *(*make)(void))
{
	json_t *member = json_object_get(object, key);

	if (!member || json_typeof(member) != type) {
		member = make();
		json_put(object, key, member);
	}
	return member;
}

static bool is_joined(const char *key)
{
	static const char *const joined[] = { "content",   "refusal",
					      "reasoning", "reasoning_content",
					      "arguments", "text",
					      "summary" };

	for (size_t i = 0; i < COUNT_OF(joined); i++)
		if (string_is(key, joined[i]))
			return true;
	return false;
}

/* Members that we do not know are kept, since they may be signatures that must go back. */
static void merge(struct fold *fold, json_t *into, json_t *delta)
{
	const char *key;
	json_t *value;

	json_object_foreach (into ? delta : NULL, key, value) {
		if (json_is_string(value) && is_joined(key))
			fold_join(fold, into, key, value);
		else if (json_is_object(value))
			merge(fold, container(into, key, JSON_OBJECT, json_object), value);
		else if (json_is_array(value))
			(void)json_array_extend(container(into, key, JSON_ARRAY, json_array),
						value);
		else if (!json_is_null(value) && !string_is(json_string_value(value), ""))
			json_put(into, key, json_incref(value));
	}
}

static bool is_named(const json_t *call)
{
	return *json_get_text_or(json_object_get(call, "function"), "name", "") != '\0';
}

/* Servers leave out the index, start it anywhere, or give every call the same one. */
static json_t *call_for(struct fold *fold, const json_t *piece)
{
	const json_t *index = json_object_get(piece, "index");
	const char *id = json_get_text_or(piece, "id", "");

	for (size_t i = json_array_size(fold->parts); i-- > 0;) {
		json_t *call = json_array_get(fold->parts, i);
		bool numbered = json_is_integer(index);

		if (numbered && !json_equal(index, json_object_get(call, "index")))
			continue;
		if (!is_named(piece) || !is_named(call) ||
		    (numbered && (!*id || string_is(id, json_get_text(call, "id")))))
			return call;
		break;
	}
	return fold_add(fold, fold->parts, json_object());
}

static void merge_details(struct fold *fold, json_t *message, const json_t *pieces)
{
	for (size_t i = 0; i < json_array_size(pieces); i++) {
		json_t *details = container(message, "reasoning_details", JSON_ARRAY, json_array);
		json_t *last = json_array_get(details, json_array_size(details) - 1);
		json_t *piece = json_array_get(pieces, i);
		bool continues =
			part_is(last, json_get_text(piece, "type")) &&
			!json_object_get(piece, "data") &&
			json_get_integer(last, "index", 0) == json_get_integer(piece, "index", 0);

		merge(fold, continues ? last : fold_add(fold, details, json_object()), piece);
	}
}

static void fold_event(struct fold *fold, json_t *event)
{
	json_t *choice = json_array_get(json_object_get(event, "choices"), 0);
	json_t *delta = json_object_get(choice, "delta");
	json_t *calls = json_object_get(delta, "tool_calls");
	json_t *usage = json_object_get(event, "usage");
	const char *finish = json_get_text_or(choice, "finish_reason", "");

	if (json_is_object(usage))
		json_put(fold->whole, "usage", json_incref(usage));
	if (!choice || json_get_integer(choice, "index", 0) != 0)
		return;
	if (*finish) {
		json_set_text(fold->whole, "finish_reason", finish);
		fold->complete = true;
	}

	json_t *message = container(fold->whole, "message", JSON_OBJECT, json_object);

	for (size_t i = 0; i < json_array_size(calls); i++)
		merge(fold, call_for(fold, json_array_get(calls, i)), json_array_get(calls, i));
	merge_details(fold, message, json_object_get(delta, "reasoning_details"));
	(void)json_object_del(delta, "tool_calls");
	(void)json_object_del(delta, "reasoning_details");
	merge(fold, message, delta);
}

static json_t *unfold(struct fold *fold)
{
	for (size_t i = 0; i < json_array_size(fold->parts); i++)
		(void)json_object_del(json_array_get(fold->parts, i), "index");
	if (json_array_size(fold->parts) > 0)
		json_put(json_object_get(fold->whole, "message"), "tool_calls",
			 json_incref(fold->parts));
	return json_pack("{s:[O], s:O?}", "choices", fold->whole, "usage",
			 json_object_get(fold->whole, "usage"));
}

static const char *pass(const char *text, const char *word)
{
	text += strspn(text, " \t\r\n");
	return string_starts(text, word) ? text + strlen(word) : text;
}

/*
 * A server without a parser for its model leaves calls in the text. They count only if the text
 * holds nothing else, so that a model which quotes a call has not made it. NULL if there are none.
 */
static json_t *calls_in_text(const char *text)
{
	OWNED(json) json_t *calls = json_array();
	struct error ignored;

	while (*pass(text, "") && json_array_size(calls) <= REPLY_CALLS_MAX) {
		const char *start = pass(text, "<tool_call>");
		const char *end = strstr(start, "</tool_call>");
		OWNED(json) json_t *call = NULL;

		end = end ? end : start + strlen(start);
		if (!json_parse_foreign(start, (size_t)(end - start), &call, &ignored))
			return NULL;

		json_t *args = json_object_get(call, "arguments");

		args = args ? args : json_object_get(call, "parameters");
		if (!json_get_text(call, "name") || !json_is_object(args))
			return NULL;
		json_push(calls, json_pack("{s:{s:O, s:O}}", "function", "name",
					   json_object_get(call, "name"), "arguments", args));
		text = pass(end, "</tool_call>");
	}
	return json_array_size(calls) > 0 ? MOVE(calls, NULL) : NULL;
}

static json_t *read_call(struct model_reply *reply, json_t *sent)
{
	json_t *item = json_is_object(sent) ? json_deep_copy(sent) : json_object();
	json_t *function = container(item, "function", JSON_OBJECT, json_object);
	json_t *custom = json_object_get(sent, "custom");
	json_t *call = part_add_call(reply, json_object_get(sent, "id"),
				     json_object_get(custom ? custom : function, "name"),
				     custom ? json_object_get(custom, "input")
					    : json_object_get(function, "arguments"));

	json_set_text(item, "id", json_get_text(call, "id"));
	json_set_text(item, "type", "function");
	(void)json_object_del(item, "custom");
	part_echo_call(function, call);
	return item;
}

static void read_calls(struct model_reply *reply, json_t *echo)
{
	OWNED(json) json_t *sent = json_incref(json_object_get(echo, "tool_calls"));

	(void)json_object_del(echo, "tool_calls");
	if (json_array_size(sent) == 0 && reply->ours && reply->stop == STOP_END) {
		json_decref(sent);
		sent = calls_in_text(buffer_text(&reply->text));
		if (sent)
			json_set_text(echo, "content", "");
	}
	for (size_t i = 0; i < json_array_size(sent) && i <= REPLY_CALLS_MAX; i++)
		json_push(container(echo, "tool_calls", JSON_ARRAY, json_array),
			  read_call(reply, json_array_get(sent, i)));
}

static enum reply_stop read_stop(const char *finish, const json_t *message)
{
	if (string_starts(finish, "content_filter") || string_is(finish, "refusal") ||
	    json_string_length(json_object_get(message, "refusal")) > 0)
		return STOP_REFUSAL;
	return string_is(finish, "length") ? STOP_LENGTH : STOP_END;
}

static bool read_reply(json_t *whole, struct model_reply *reply, struct error *err)
{
	json_t *choice = json_array_get(json_object_get(whole, "choices"), 0);
	json_t *message = json_object_get(choice, "message");
	json_t *content = json_object_get(message, "content");
	const char *finish = json_get_text_or(choice, "finish_reason", "");

	reply->usage = part_usage(json_object_get(whole, "usage"), "prompt_tokens",
				  "completion_tokens", "prompt_tokens_details");
	reply->stop = read_stop(finish, message);
	reply->raw = json_incref(message ? message : choice);
	if (string_is(finish, "error"))
		return error_set(err, ERR_MODEL_UNAVAILABLE,
				 "the provider failed during the reply");
	if (!json_is_object(message))
		return reply->stop == STOP_REFUSAL ||
		       error_set(err, ERR_MODEL_BAD_REPLY, "the reply has no choices[0].message");
	part_add_text(&reply->text, content);
	part_add_text(&reply->text, json_object_get(message, "refusal"));
	part_add_text(&reply->reasoning, json_object_get(message, "reasoning_content"));
	if (reply->reasoning.length == 0)
		part_add_text(&reply->reasoning, json_object_get(message, "reasoning"));
	if (reply->reasoning.length == 0)
		part_add_text(&reply->reasoning, json_object_get(message, "reasoning_details"));

	json_t *echo = json_copy(message);

	json_push(reply->echo, echo);
	json_set_text(echo, "role", "assistant");
	read_calls(reply, echo);
	if (!json_is_string(content) && json_array_size(content) == 0)
		json_put(echo, "content",
			 json_array_size(reply->calls) > 0 ? json_null() : json_from_text(""));
	return true;
}

static void describe(json_t *item, json_t *messages)
{
	json_t *calls = json_object_get(item, "tool_calls");

	(void)part_add_message(messages, json_get_text(item, "role"),
			       json_object_get(item, "content"),
			       json_object_get(item, "tool_call_id"));
	for (size_t i = 0; i < json_array_size(calls); i++) {
		json_t *call = json_array_get(calls, i);
		json_t *function = json_object_get(call, "function");

		part_describe_call(messages, json_object_get(call, "id"),
				   json_object_get(function, "name"),
				   json_object_get(function, "arguments"));
	}
}

const struct wire wire_chat = {
	.name = "chat",
	.path = "/chat/completions",
	.history = "messages",
	.open = open_request,
	.add_results = add_results,
	.fold = fold_event,
	.unfold = unfold,
	.read = read_reply,
	.describe = describe,
};
