#include "model/conversation/recorded.h"

#include <stdio.h>

#include "model/conversation/shown.h"

static const char *const stop_names[] = {
	[STOP_END] = "end",	    [STOP_TOOLS] = "tools",	[STOP_LENGTH] = "length",
	[STOP_REFUSAL] = "refusal", [STOP_CONTEXT] = "context", [STOP_PAUSE] = "pause",
	[STOP_UNKNOWN] = "unknown",
};

/* ---- To the record ---- */

json_t *call_to_entry(const struct part *call)
{
	json_t *entry = json_object();

	json_set_text(entry, "id", call->id);
	json_set_text(entry, "tool", call->tool);
	json_put(entry, "args", json_incref(call->args));
	json_set_text(entry, "namespace", call->group);
	if (call->malformed)
		json_set_bool(entry, "malformed", true);
	return entry;
}

/* Returns the entry, borrowed. */
static json_t *add_entry(json_t *entries, enum message_role role, const struct buffer *text)
{
	json_t *entry = json_object();

	json_set_text(entry, "role", role_name(role));
	json_set_bytes(entry, "text", buffer_text(text), text->length);
	json_push(entries, entry);
	return entry;
}

static void add_result(json_t *entries, const struct part *result)
{
	OWNED(buffer) struct buffer text = { 0 };

	shown_get_result(result, &text);
	json_set_text(add_entry(entries, ROLE_TOOL, &text), "callId",
		      *result->id ? result->id : NULL);
}

static void add_call(json_t *entries, const struct part *call)
{
	json_t *last = json_array_get(entries, json_array_size(entries) - 1);

	if (!string_is(json_get_text(last, "role"), role_name(ROLE_ASSISTANT)))
		last = add_entry(entries, ROLE_ASSISTANT, &(struct buffer){ 0 });
	if (!json_object_get(last, "toolCalls"))
		json_put(last, "toolCalls", json_array());
	json_push(json_object_get(last, "toolCalls"), call_to_entry(call));
}

void message_to_entries(const struct message *message, json_t *entries)
{
	const struct parts *parts = &message->parts;
	OWNED(buffer) struct buffer text = { 0 };
	size_t results = 0, texts = 0;

	for (size_t i = 0; i < parts->count; i++) {
		texts += parts->items[i].kind == PART_TEXT;
		if (parts->items[i].kind == PART_RESULT) {
			add_result(entries, &parts->items[i]);
			results++;
		}
	}
	shown_get_text(parts, &text);
	if (message->rest ? results == 0 || results < parts->count : texts > 0)
		(void)add_entry(entries, message->role, &text);
	for (size_t i = 0; i < parts->count; i++)
		if (parts->items[i].kind == PART_CALL)
			add_call(entries, &parts->items[i]);
}

static json_t *tool_to_entry(const struct part *tool)
{
	json_t *entry = json_object();

	json_set_text(entry, "name", tool->tool);
	if (tool->text)
		json_put(entry, "description",
			 json_from_bytes(json_string_value(tool->text),
					 json_string_length(tool->text)));
	json_put(entry, "parameters", json_incref(tool->args));
	if (tool->inner.count > 0) {
		json_put(entry, "tools", json_array());
		tools_to_entries(&tool->inner, json_object_get(entry, "tools"));
	}
	return entry;
}

void tools_to_entries(const struct parts *parts, json_t *entries)
{
	for (size_t i = 0; i < parts->count; i++) {
		if (parts->items[i].kind == PART_TOOL)
			json_push(entries, tool_to_entry(&parts->items[i]));
		else
			tools_to_entries(&parts->items[i].inner, entries);
	}
}

json_t *conversation_to_event(const struct conversation *conversation)
{
	OWNED(buffer) struct buffer system = { 0 };
	OWNED(json) json_t *tools = json_array();
	json_t *event = json_object(), *entries = json_array();

	tools_to_entries(&conversation->tools, tools);
	for (size_t i = 0; i < conversation->messages.count; i++) {
		message_to_entries(&conversation->messages.items[i], entries);
		tools_to_entries(&conversation->messages.items[i].parts, tools);
	}

	const json_t *first = json_array_get(entries, 0);

	shown_get_text(&conversation->system, &system);
	if (system.length == 0 && string_is(json_get_text(first, "role"), role_name(ROLE_SYSTEM)) &&
	    json_get_bytes(first, "text", &system))
		(void)json_array_remove(entries, 0);
	if (system.length > 0)
		json_set_bytes(event, "system", system.data, system.length);
	if (json_array_size(tools) > 0)
		json_put(event, "tools", json_incref(tools));
	json_put(event, "messages", entries);
	return event;
}

static json_t *usage_to_entry(const struct reply_usage *usage)
{
	json_t *entry = json_object();

	json_set_integer(entry, "input", usage->input);
	json_set_integer(entry, "output", usage->output);
	if (usage->cached > 0)
		json_set_integer(entry, "cachedInput", usage->cached);
	if (usage->cache_write > 0)
		json_set_integer(entry, "cacheWrite", usage->cache_write);
	if (!usage->known)
		json_set_bool(entry, "estimated", true);
	return entry;
}

json_t *reply_to_event(const struct model_reply *reply)
{
	OWNED(buffer) struct buffer text = { 0 }, reasoning = { 0 };
	json_t *event = json_object(), *calls = json_array();
	struct part_cursor at = { 0 };

	reply_get_text(reply, &text);
	reply_get_reasoning(reply, &reasoning);
	for (const struct part *call; (call = messages_next(&reply->messages, PART_CALL, &at));)
		json_push(calls, call_to_entry(call));
	json_set_bytes(event, "text", buffer_text(&text), text.length);
	if (reasoning.length > 0)
		json_set_bytes(event, "reasoning", reasoning.data, reasoning.length);
	json_put(event, "toolCalls", calls);
	json_set_text(event, "stop", stop_names[reply->stop]);
	if (reply->stop == STOP_UNKNOWN && *reply->ending)
		json_set_text(event, "ending", reply->ending);
	json_put(event, "usage", usage_to_entry(&reply->usage));
	json_put(event, "raw", json_incref(reply->raw));
	return event;
}

/* ---- From the record ---- */

/* Readable text, and "" for what is no string. */
static json_t *text_of(const json_t *entry, const char *key)
{
	const json_t *text = json_object_get(entry, key);

	return json_from_bytes(json_string_value(text), json_string_length(text));
}

static void read_if_said(struct parts *parts, enum part_kind kind, const json_t *entry,
			 const char *key)
{
	if (json_string_length(json_object_get(entry, key)) > 0)
		(void)parts_add(parts, kind, text_of(entry, key));
}

static void read_calls(struct parts *parts, const json_t *entries)
{
	for (size_t i = 0; i < json_array_size(entries); i++) {
		const json_t *entry = json_array_get(entries, i);
		const char *group = json_get_text(entry, "namespace");
		json_t *args = json_object_get(entry, "args");
		struct part *call =
			parts_add_call(parts, json_get_text_or(entry, "id", ""),
				       json_get_text_or(entry, "tool", ""),
				       json_is_object(args) ? json_incref(args) : json_object());

		call->group = group ? string_copy(group) : NULL;
		call->malformed = json_get_bool(entry, "malformed", false);
	}
}

struct message message_from_entry(const json_t *entry)
{
	struct message message = { .role = role_from_name(json_get_text(entry, "role")) };

	read_if_said(&message.parts, PART_REASONING, entry, "reasoning");
	if (message.role == ROLE_TOOL)
		parts_add(&message.parts, PART_RESULT, text_of(entry, "text"))->id =
			string_copy(json_get_text_or(entry, "callId", ""));
	else
		(void)parts_add(&message.parts, PART_TEXT, text_of(entry, "text"));
	read_calls(&message.parts, json_object_get(entry, "toolCalls"));
	return message;
}

struct parts tools_from_entries(const json_t *entries)
{
	struct parts tools = { 0 };

	for (size_t i = 0; i < json_array_size(entries); i++) {
		const json_t *entry = json_array_get(entries, i);
		struct part *tool = parts_add(
			&tools, PART_TOOL,
			json_get_text(entry, "description") ? text_of(entry, "description") : NULL);

		tool->tool = string_copy(json_get_text_or(entry, "name", ""));
		tool->args = json_incref(json_object_get(entry, "parameters"));
		tool->inner = tools_from_entries(json_object_get(entry, "tools"));
	}
	return tools;
}

struct conversation conversation_from_event(const json_t *event)
{
	struct conversation read = { .tools = tools_from_entries(json_object_get(event, "tools")) };
	const json_t *entries = json_object_get(event, "messages");

	read_if_said(&read.system, PART_TEXT, event, "system");
	for (size_t i = 0; i < json_array_size(entries); i++)
		messages_push(&read.messages, message_from_entry(json_array_get(entries, i)));
	return read;
}

struct model_reply reply_from_event(const json_t *event)
{
	const json_t *usage = json_object_get(event, "usage");
	struct model_reply reply = {
		.usage = { json_get_integer(usage, "input", 0),
			   json_get_integer(usage, "output", 0),
			   json_get_integer(usage, "cachedInput", 0),
			   json_get_integer(usage, "cacheWrite", 0),
			   json_is_object(usage) && !json_get_bool(usage, "estimated", false) },
		.raw = json_incref(json_object_get(event, "raw")),
	};
	struct parts *parts = &messages_add(&reply.messages, ROLE_ASSISTANT)->parts;

	read_if_said(parts, PART_REASONING, event, "reasoning");
	read_if_said(parts, PART_TEXT, event, "text");
	read_calls(parts, json_object_get(event, "toolCalls"));
	(void)snprintf(reply.ending, sizeof(reply.ending), "%s",
		       json_get_text_or(event, "ending", ""));
	for (size_t stop = 0; stop < COUNT_OF(stop_names); stop++)
		if (string_is(json_get_text(event, "stop"), stop_names[stop]))
			reply.stop = (enum reply_stop)stop;
	return reply;
}
