#include "evidence/transcript/acts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "evidence/transcript/wrapper.h"

enum { REMEMBERED_MAX = 4096, BRIEF_BYTES = 30 };

struct seq_key {
	char text[24];
};

static struct seq_key key_of(int64_t seq)
{
	struct seq_key key;

	(void)snprintf(key.text, sizeof(key.text), "%" PRId64, seq);
	return key;
}

/* Takes ownership of `value`. */
static void remember(json_t **map, const char *key, json_t *value)
{
	if (!*map || json_object_size(*map) >= REMEMBERED_MAX) {
		json_decref(*map);
		*map = json_object();
	}
	json_put(*map, key, value);
}

static struct hash_hex hash_id(const json_t *object)
{
	const json_t *id = json_object_get(object, "callId");

	return hash_to_hex(hash_bytes(json_is_string(id) ? json_string_value(id) : "",
				      json_string_length(id)));
}

static struct hash_hex hash_result(const char *id_hash, const json_t *object, const char *key)
{
	OWNED(buffer) struct buffer text = { 0 };
	bool is_text = json_get_bytes(object, key, &text);

	buffer_consume(&text, wrapper_timing_length(buffer_text(&text)));
	buffer_printf(&text, "%s%d", id_hash, is_text);
	return hash_to_hex(hash_bytes(text.data, text.length));
}

static bool same_members(const json_t *a, const char *a_key, const json_t *b, const char *b_key)
{
	return json_equal(json_object_get(a, a_key), json_object_get(b, b_key));
}

const char *acts_subject_key(const json_t *act)
{
	static const char *const keys[] = { "command", "path", "url" };

	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (json_get_text(act, keys[i]))
			return keys[i];
	return NULL;
}

void acts_note_reply(struct acts *acts, const json_t *reply)
{
	const json_t *calls = json_object_get(reply, "toolCalls");

	if (!acts->calls)
		acts->calls = json_array();
	for (size_t i = 0; i < json_array_size(calls); i++) {
		json_t *call = json_object();

		(void)json_object_update(call, json_array_get(calls, i));
		(void)json_object_del(call, "agent");
		json_put(call, "agent", json_incref(json_object_get(reply, "agent")));
		json_push(acts->calls, call);
	}
}

static bool is_of_agent(const json_t *call, const json_t *agent)
{
	return !agent || json_equal(json_object_get(call, "agent"), agent);
}

bool acts_take_call(struct acts *acts, const json_t *act)
{
	const char *name = json_object_get(act, "calledAs") ? "calledAs" : "tool";

	for (size_t i = 0; i < json_array_size(acts->calls) && i < REMEMBERED_MAX; i++) {
		const json_t *call = json_array_get(acts->calls, i);

		if (is_of_agent(call, json_object_get(act, "agent")) &&
		    same_members(call, "id", act, "callId") &&
		    same_members(call, "tool", act, name) &&
		    same_members(call, "args", act, "args")) {
			(void)json_array_remove(acts->calls, i);
			return true;
		}
	}
	return false;
}

json_t *acts_take_other_calls(struct acts *acts, const json_t *agent)
{
	if (!agent || json_array_size(acts->calls) > REMEMBERED_MAX)
		return MOVE(acts->calls, NULL);

	OWNED(json) json_t *all = MOVE(acts->calls, json_array());
	json_t *taken = json_array();

	for (size_t i = 0; i < json_array_size(all); i++) {
		json_t *call = json_array_get(all, i);

		json_push(is_of_agent(call, agent) ? taken : acts->calls, json_incref(call));
	}
	return taken;
}

static void set_brief(json_t *kept, const char *words)
{
	int length = (int)text_prefix_bytes(words, strlen(words), BRIEF_BYTES);
	OWNED(str) char *brief = string_format("%.*s%s", length, words, words[length] ? "…" : "");

	json_set_text(kept, "brief", brief);
}

void acts_note_act(struct acts *acts, const json_t *act)
{
	const char *key = acts_subject_key(act);
	json_t *kept = json_object();

	set_brief(kept, json_get_text_or(act, key ? key : "tool", ""));
	if (json_get_text(act, "callId"))
		json_set_text(kept, "idHash", hash_id(act).text);
	remember(&acts->pending, key_of(json_get_integer(act, "seq", -1)).text, kept);
}

static json_t *find(const struct acts *acts, int64_t seq)
{
	return json_object_get(acts->pending, key_of(seq).text);
}

void acts_note_decision(struct acts *acts, const json_t *decision)
{
	json_t *kept = find(acts, json_get_integer(decision, "act", -1));
	const char *key = acts_subject_key(decision);

	if (kept && key)
		set_brief(kept, json_get_text(decision, key));
}

const char *acts_brief(const struct acts *acts, int64_t seq)
{
	return json_get_text_or(find(acts, seq), "brief", "");
}

void acts_note_result(struct acts *acts, const json_t *result)
{
	int64_t seq = json_get_integer(result, "act", -1);
	const char *id_hash = json_get_text(find(acts, seq), "idHash");

	if (id_hash) {
		struct hash_hex key = hash_result(id_hash, result, "output");

		/* Some models give every call the same id. */
		remember(&acts->results, key.text,
			 json_integer(json_get_integer(acts->results, key.text, 0) + 1));
	}
	(void)json_object_del(acts->pending, key_of(seq).text);
}

static bool take_result(struct acts *acts, const json_t *message)
{
	if (!json_object_size(acts->results) || json_object_get(message, "toolCalls") ||
	    json_object_get(message, "reasoning") ||
	    !string_is(json_get_text(message, "role"), "tool"))
		return false;

	struct hash_hex key = hash_result(hash_id(message).text, message, "text");
	int64_t count = json_get_integer(acts->results, key.text, 0);

	if (count > 1)
		json_set_integer(acts->results, key.text, count - 1);
	else
		(void)json_object_del(acts->results, key.text);
	return count > 0;
}

json_t *acts_take_other_messages(struct acts *acts, const json_t *request)
{
	const json_t *messages = json_object_get(request, "messages");
	json_t *others = json_array();

	for (size_t i = 0; i < json_array_size(messages); i++)
		if (!take_result(acts, json_array_get(messages, i)))
			json_push(others, json_incref(json_array_get(messages, i)));
	return others;
}

void acts_free(struct acts *acts)
{
	json_decref(acts->pending);
	json_decref(acts->results);
	json_decref(acts->calls);
}
