#include "model/gateway/history.h"

#include "base/hash.h"
#include "base/json.h"
#include "model/conversation/recorded.h"
#include "model/wire/request.h"

/* Past this, a set starts afresh, and some messages are recorded a second time. */
#define REMEMBERED_MAX 200000

static struct hash_hex hash_after(const char *before, const json_t *value)
{
	OWNED(buffer) struct buffer text = { 0 };

	buffer_add_text(&text, before);
	if (value)
		json_add_compact(&text, value);
	return hash_to_hex(hash_bytes(text.data, text.length));
}

static struct hash_hex hash_call(const json_t *call)
{
	return hash_after(hash_after("call", json_object_get(call, "tool")).text,
			  json_object_get(call, "args"));
}

static void remember(json_t **set, struct hash_hex key, int64_t value)
{
	if (!*set || json_object_size(*set) >= REMEMBERED_MAX) {
		json_decref(*set);
		*set = json_object();
	}
	json_set_integer(*set, key.text, value);
}

static bool is_echo(const struct history *history, const json_t *message)
{
	const json_t *text = json_object_get(message, "text");
	const json_t *calls = json_object_get(message, "toolCalls");

	if (!string_is(json_get_text(message, "role"), "assistant") ||
	    (json_string_length(text) &&
	     !json_object_get(history->said, hash_after("", text).text)))
		return false;
	for (size_t i = 0; i < json_array_size(calls); i++)
		if (!json_object_get(history->said, hash_call(json_array_get(calls, i)).text))
			return false;
	return true;
}

/* Takes the member out of `described` if it is as before, and sets `none` if it has gone. */
static void keep_if_changed(json_t *described, const char *key, json_t **last, json_t *none)
{
	json_t *now = json_incref(json_object_get(described, key));

	if (json_equal(now, *last))
		(void)json_object_del(described, key);
	else if (!now && *last)
		json_put(described, key, json_incref(none));
	json_decref(none);
	json_decref(*last);
	*last = now;
}

json_t *history_of_request(struct history *history, const struct wire *wire, json_t *request,
			   int64_t call)
{
	OWNED(conversation) struct conversation read = request_read(wire, request);
	json_t *described = conversation_to_event(&read), *fresh = json_array();
	const json_t *messages = json_object_get(described, "messages");
	struct hash_hex start = { "" };

	keep_if_changed(described, "system", &history->system, json_string(""));
	keep_if_changed(described, "tools", &history->tools, json_array());
	for (size_t i = 0; i < json_array_size(messages); i++) {
		json_t *message = json_array_get(messages, i);

		start = hash_after(start.text, message);

		int64_t earlier = json_get_integer(history->histories, start.text, 0);

		if (earlier) {
			json_set_integer(described, "kept", (int64_t)i + 1);
			json_set_integer(described, "continues", earlier);
			continue;
		}
		remember(&history->histories, start, call);
		if (!is_echo(history, message))
			json_push(fresh, json_incref(message));
	}
	json_put(described, "messages", fresh);
	return described;
}

/* The object in `item` that holds its result number `index`. */
static json_t *find_result(json_t *item, size_t index)
{
	json_t *content = json_object_get(item, "content");

	for (size_t i = 0; i < json_array_size(content); i++)
		if (string_is(json_get_text(json_array_get(content, i), "type"), "tool_result") &&
		    index-- == 0)
			return json_array_get(content, i);
	return item;
}

static bool answer(struct history *history, const struct gateway_hooks *hooks, const char *key,
		   const json_t *message, json_t *holder, struct error *err)
{
	const json_t *text = json_object_get(message, "text");
	const struct gateway_result result = { json_get_text_or(message, "callId", ""),
					       json_string_value(text), json_string_length(text),
					       json_get_bool(holder, "is_error", false) };
	OWNED(str) char *replacement = NULL;

	if (!json_object_get(history->results, key)) {
		if (!hooks->answered(hooks->context, &result, &replacement, err))
			return false;
		json_put(history->results, key, json_from_text(replacement));
	}
	json_set_text(holder, json_object_get(holder, "output") ? "output" : "content",
		      json_get_text(history->results, key));
	return true;
}

bool history_answer(struct history *history, const struct gateway_hooks *hooks,
		    const struct wire *wire, json_t *request, struct error *err)
{
	const json_t *items = json_object_get(request, wire->history);
	struct hash_hex start = { "" };

	if (!history->results || json_object_size(history->results) >= REMEMBERED_MAX) {
		json_decref(history->results);
		history->results = json_object();
	}
	for (size_t i = 0; hooks->answered && i < json_array_size(items); i++) {
		OWNED(json) json_t *messages = json_array();
		OWNED(message) struct message item = wire->read_item(json_array_get(items, i));

		message_to_entries(&item, messages);
		for (size_t k = 0; k < json_array_size(messages); k++) {
			const json_t *message = json_array_get(messages, k);

			start = hash_after(start.text, message);
			if (string_is(json_get_text(message, "role"), "tool") &&
			    !answer(history, hooks, start.text, message,
				    find_result(json_array_get(items, i), k), err))
				return false;
		}
	}
	return true;
}

static void add_if_fresh(struct history *history, json_t *fresh, json_t *value)
{
	struct hash_hex key = hash_after("", value);

	if (!json_object_get(history->values, key.text))
		json_push(fresh, json_incref(value));
	remember(&history->values, key, 1);
}

json_t *history_fresh_values(struct history *history, const struct wire *wire, json_t *request)
{
	json_t *fresh = json_array(), *value;
	const char *key;

	json_object_foreach (request, key, value) {
		if (!string_is(key, wire->history) || !json_is_array(value))
			add_if_fresh(history, fresh, value);
		else
			for (size_t i = 0; i < json_array_size(value); i++)
				add_if_fresh(history, fresh, json_array_get(value, i));
	}
	return fresh;
}

void history_note_reply(struct history *history, const struct model_reply *reply)
{
	OWNED(json) json_t *event = reply_to_event(reply);
	const json_t *calls = json_object_get(event, "toolCalls");

	remember(&history->said, hash_after("", json_object_get(event, "text")), 1);
	for (size_t i = 0; i < json_array_size(calls); i++)
		remember(&history->said, hash_call(json_array_get(calls, i)), 1);
}

void history_free(struct history *history)
{
	json_decref(history->histories);
	json_decref(history->said);
	json_decref(history->values);
	json_decref(history->results);
	json_decref(history->system);
	json_decref(history->tools);
}
