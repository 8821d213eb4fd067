#include "model/gateway/history.h"

#include "base/hash.h"
#include "base/json.h"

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

static bool is_echo(const struct history *news, const json_t *message)
{
	const json_t *text = json_object_get(message, "text");
	const json_t *calls = json_object_get(message, "toolCalls");

	if (!string_is(json_get_text(message, "role"), "assistant") ||
	    (json_string_length(text) && !json_object_get(news->said, hash_after("", text).text)))
		return false;
	for (size_t i = 0; i < json_array_size(calls); i++)
		if (!json_object_get(news->said, hash_call(json_array_get(calls, i)).text))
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

/* In the Responses format, tools may also be declared among the messages. */
static json_t *describe(const struct wire *wire, json_t *request)
{
	const json_t *history = json_object_get(request, wire->history);
	OWNED(json) json_t *whole = json_copy(request);
	json_t *tools = json_array();

	(void)json_array_extend(tools, json_object_get(request, "tools"));
	for (size_t i = 0; i < json_array_size(history); i++)
		(void)json_array_extend(tools,
					json_object_get(json_array_get(history, i), "tools"));
	json_put(whole, "tools", tools);
	return wire_describe(wire, whole);
}

json_t *history_of_request(struct history *news, const struct wire *wire, json_t *request,
			   int64_t call)
{
	json_t *described = describe(wire, request), *fresh = json_array();
	const json_t *messages = json_object_get(described, "messages");
	struct hash_hex history = { "" };

	keep_if_changed(described, "system", &news->system, json_string(""));
	keep_if_changed(described, "tools", &news->tools, json_array());
	for (size_t i = 0; i < json_array_size(messages); i++) {
		json_t *message = json_array_get(messages, i);

		history = hash_after(history.text, message);

		int64_t earlier = json_get_integer(news->histories, history.text, 0);

		if (earlier) {
			json_set_integer(described, "kept", (int64_t)i + 1);
			json_set_integer(described, "continues", earlier);
			continue;
		}
		remember(&news->histories, history, call);
		if (!is_echo(news, message))
			json_push(fresh, json_incref(message));
	}
	json_put(described, "messages", fresh);
	return described;
}

void history_note_reply(struct history *news, const struct model_reply *reply)
{
	OWNED(json) json_t *text = json_from_bytes(buffer_text(&reply->text), reply->text.length);

	remember(&news->said, hash_after("", text), 1);
	for (size_t i = 0; i < json_array_size(reply->calls); i++)
		remember(&news->said, hash_call(json_array_get(reply->calls, i)), 1);
}

void history_free(struct history *news)
{
	json_decref(news->histories);
	json_decref(news->said);
	json_decref(news->system);
	json_decref(news->tools);
}
