#include "model/gateway/record.h"

#include <string.h>

#include "model/conversation/recorded.h"
#include "model/conversation/shown.h"
#include "model/wire/request.h"

static struct hash key_of(const json_t *value)
{
	return memo_key((struct hash){ 0 }, value);
}

/* NULL if there is none. */
static json_t *reasoning_entry(const struct message *message)
{
	OWNED(buffer) struct buffer text = { 0 };

	parts_get_reasoning(&message->parts, &text);
	return text.length == 0
		       ? NULL
		       : json_pack("{s:s, s:s, s:o}", "role", role_name(message->role), "text", "",
				   "reasoning", json_from_bytes(text.data, text.length));
}

static void describe_item(struct record *record, const struct message *message,
			  struct passage *passage)
{
	OWNED(json) json_t *reasoning = reasoning_entry(message);
	size_t next = json_array_size(passage->entries);

	message_to_entries(message, passage->entries);
	tools_to_entries(&message->parts, passage->tools);
	/* The results come first among the entries of a message. */
	for (size_t i = 0; i < message->parts.count; i++) {
		const struct part *part = &message->parts.items[i];

		if (part->failed)
			json_set_bool(json_array_get(passage->entries, next), "failed", true);
		next += part->kind == PART_RESULT;
	}
	if (reasoning && !memo_get(&record->said, key_of(reasoning)))
		json_push(passage->entries, json_incref(reasoning));
}

void record_describe(struct record *record, const struct wire *wire, const json_t *items,
		     struct passage *passage)
{
	for (size_t i = 0; i < json_array_size(items); i++) {
		OWNED(message) struct message message = wire->read_item(json_array_get(items, i));

		describe_item(record, &message, passage);
	}
	for (size_t i = 0; i < json_array_size(passage->entries); i++) {
		struct hash key = key_of(json_array_get(passage->entries, i));

		buffer_add(&passage->keys, &key, sizeof(key));
	}
}

/* Takes the member out of `event` if it is as before, and sets `none` if it has gone. */
static void keep_if_changed(json_t *event, const char *key, json_t **last, json_t *none)
{
	json_t *now = json_incref(json_object_get(event, key));

	if (json_equal(now, *last))
		(void)json_object_del(event, key);
	else if (!now && *last)
		json_put(event, key, json_incref(none));
	json_decref(none);
	json_decref(*last);
	*last = now;
}

/* Gives the number of entries that it used: 1 if the first is the system prompt. */
static size_t add_setting(struct record *record, const struct wire *wire, json_t *rest,
			  const struct passage *history, json_t *event)
{
	OWNED(conversation) struct conversation read = request_read(wire, rest);
	OWNED(buffer) struct buffer system = { 0 };
	OWNED(json) json_t *tools = json_array();
	const json_t *first = json_array_get(history->entries, 0);

	shown_get_text(&read.system, &system);

	bool is_first = system.length == 0 && json_object_size(first) == 2 &&
			string_is(json_get_text(first, "role"), role_name(ROLE_SYSTEM)) &&
			json_get_bytes(first, "text", &system);

	if (system.length > 0)
		json_set_bytes(event, "system", system.data, system.length);
	tools_to_entries(&read.tools, tools);
	(void)json_array_extend(tools, history->tools);
	if (json_array_size(tools) > 0)
		json_put(event, "tools", json_incref(tools));
	/* With its exact bytes beside it, a prompt is recorded each time. */
	if (json_object_get(event, "systemBase64"))
		json_decref(MOVE(record->system, json_null()));
	else
		keep_if_changed(event, "system", &record->system, json_string(""));
	keep_if_changed(event, "tools", &record->tools, json_array());
	return is_first;
}

/* The key of each start of a history, by its length. The caller frees them. */
static struct hash *key_starts(const struct hash *keys, size_t count)
{
	struct hash *starts = memory_new(count + 1, sizeof(*starts));

	for (size_t i = 0; i < count; i++)
		starts[i + 1] =
			hash_bytes((struct hash[]){ starts[i], keys[i] }, 2 * sizeof(*keys));
	return starts;
}

json_t *record_request(struct record *record, const struct wire *wire, json_t *rest,
		       const struct passage *history, int64_t call)
{
	OWNED(json) json_t *repeats = json_array();
	json_t *event = json_object(), *messages = json_array(), *earlier = NULL;
	size_t first = add_setting(record, wire, rest, history, event);
	size_t count = json_array_size(history->entries) - first, kept = count;
	const struct hash *keys = (const struct hash *)buffer_text(&history->keys) + first;
	OWNED(memory) struct hash *starts = key_starts(keys, count);

	while (kept > 0 && !(earlier = memo_get(&record->starts, starts[kept])))
		kept--;
	if (earlier) {
		json_set_integer(event, "kept", (int64_t)kept);
		json_put(event, "continues", json_incref(earlier));
	}
	for (size_t at = kept; at < count; at++) {
		json_t *reply = memo_get(&record->said, keys[at]);

		if (json_is_integer(reply))
			json_push(repeats,
				  json_pack("{s:I, s:O}", "at", (json_int_t)at, "call", reply));
		else
			json_push(messages,
				  json_incref(json_array_get(history->entries, first + at)));
		memo_set(&record->starts, starts[at + 1], json_integer(call));
	}
	if (json_array_size(repeats) > 0)
		json_put(event, "repeats", json_incref(repeats));
	json_put(event, "messages", messages);
	return event;
}

void record_note_reply(struct record *record, const struct model_reply *reply, int64_t call)
{
	OWNED(json) json_t *event = reply_to_event(reply);
	OWNED(json) json_t *entry = json_pack("{s:s}", "role", role_name(ROLE_ASSISTANT));

	json_put(entry, "text", json_incref(json_object_get(event, "text")));
	json_put(entry, "textBase64", json_incref(json_object_get(event, "textBase64")));
	if (messages_count(&reply->messages, PART_CALL) > 0)
		json_put(entry, "toolCalls", json_incref(json_object_get(event, "toolCalls")));
	memo_set(&record->said, key_of(entry), json_integer(call));
	for (size_t i = 0; i < reply->messages.count; i++) {
		OWNED(json) json_t *reasoning = reasoning_entry(&reply->messages.items[i]);

		if (reasoning)
			memo_set(&record->said, key_of(reasoning), json_null());
	}
}

void record_free(struct record *record)
{
	memo_free(&record->starts);
	memo_free(&record->said);
	json_decref(record->system);
	json_decref(record->tools);
}
