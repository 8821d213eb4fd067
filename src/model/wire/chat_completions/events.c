/* The events of a streamed Chat Completions reply. */
#include "model/wire/chat_completions/format.h"
#include "model/wire/content.h"
#include "model/wire/ending.h"
#include "model/wire/members.h"

/* ---- Reading ---- */

static bool is_joined(const char *key)
{
	static const char *const joined[] = { "content",	   "refusal",	"reasoning",
					      "reasoning_content", "arguments", "text",
					      "summary",	   "input",	"thinking",
					      "reasoning_text" };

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
			merge(fold, member_object(into, key), value);
		else if (json_is_array(value))
			(void)json_array_extend(member_list(into, key), value);
		else if (!json_is_null(value) && !string_is(json_string_value(value), ""))
			json_put(into, key, json_incref(value));
	}
}

static bool is_named(const json_t *call)
{
	return *json_get_text_or(json_object_get(call, "function"), "name", "") ||
	       *json_get_text_or(json_object_get(call, "custom"), "name", "");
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
		json_t *details = member_list(message, "reasoning_details");
		json_t *last = json_array_get(details, json_array_size(details) - 1);
		json_t *piece = json_array_get(pieces, i);
		bool continues =
			has_type(last, json_get_text(piece, "type")) &&
			!json_object_get(piece, "data") &&
			json_get_integer(last, "index", 0) == json_get_integer(piece, "index", 0);

		merge(fold, continues ? last : fold_add(fold, details, json_object()), piece);
	}
}

/* Content in blocks, as Mistral's thinking is. The first piece may continue the last block. */
static void merge_blocks(struct fold *fold, json_t *blocks, const json_t *pieces)
{
	json_t *last = json_array_get(blocks, json_array_size(blocks) - 1);
	json_t *first = json_array_get(pieces, 0);
	const char *type = json_get_text(first, "type");
	bool continues = type && has_type(last, type);

	if (continues && json_is_array(json_object_get(first, "thinking"))) {
		OWNED(json) json_t *inner = member_take(first, "thinking");

		merge_blocks(fold, member_list(last, "thinking"), inner);
	}
	if (continues)
		merge(fold, last, first);
	for (size_t i = continues; i < json_array_size(pieces); i++)
		(void)fold_add(fold, blocks, json_incref(json_array_get(pieces, i)));
}

/* Once one piece has come as blocks, so do all that follow. */
static void merge_content(struct fold *fold, json_t *delta)
{
	json_t *content = json_object_get(delta, "content");

	if (json_object_size(content) > 0)
		json_put(delta, "content", json_pack("[O]", content));
	else if (!json_object_get(fold->whole, "blocks") && json_array_size(content) == 0)
		return;
	if (!content)
		return;
	merge_blocks(fold, member_list(fold->whole, "blocks"),
		     content_as_list(delta, (struct content_style){ "content", "text" }));
	(void)json_object_del(delta, "content");
}

static void fold_choice(struct fold *fold, json_t *choice)
{
	OWNED(json) json_t *delta = member_take(choice, "delta");
	OWNED(json) json_t *calls = member_take(delta, "tool_calls");
	OWNED(json) json_t *details = member_take(delta, "reasoning_details");
	json_t *whole = member_object(fold->whole, "choice");

	fold->complete |= *json_get_text_or(choice, "finish_reason", "") != '\0';
	(void)json_object_del(choice, "message");
	/* A block stands, however the stream is closed. */
	if (ending_find(json_get_text(whole, "finish_reason")) == STOP_REFUSAL)
		(void)json_object_del(choice, "finish_reason");
	merge(fold, whole, choice);

	json_t *message = member_object(whole, "message");

	for (size_t i = 0; i < json_array_size(calls); i++)
		merge(fold, call_for(fold, json_array_get(calls, i)), json_array_get(calls, i));
	merge_details(fold, message, details);
	merge_content(fold, delta);
	merge(fold, message, delta);
}

void chat_completions_fold(struct fold *fold, json_t *event)
{
	OWNED(json) json_t *choices = member_take(event, "choices");
	json_t *choice = json_array_get(choices, 0), *value;
	const char *key;

	json_object_foreach (event, key, value)
		if (!json_is_null(value))
			json_put(member_object(fold->whole, "around"), key, json_incref(value));
	if (json_is_object(choice) && json_get_integer(choice, "index", 0) == 0)
		fold_choice(fold, choice);
}

json_t *chat_completions_unfold(struct fold *fold)
{
	json_t *whole = json_incref(member_object(fold->whole, "around"));
	json_t *choice = member_object(fold->whole, "choice");
	json_t *blocks = json_object_get(fold->whole, "blocks");

	if (json_array_size(blocks) > 0)
		(void)json_array_extend(
			content_as_list(member_object(choice, "message"),
					(struct content_style){ "content", "text" }),
			blocks);
	for (size_t i = 0; i < json_array_size(fold->parts); i++)
		(void)json_object_del(json_array_get(fold->parts, i), "index");
	if (json_array_size(fold->parts) > 0)
		json_put(member_object(choice, "message"), "tool_calls", json_incref(fold->parts));
	json_put(whole, "choices", json_pack("[O]", choice));
	return whole;
}

/* ---- Writing ---- */

/* Takes ownership of `choices`. Returns the chunk, borrowed. */
static json_t *add_chunk(json_t *events, json_t *around, json_t *choices)
{
	json_t *chunk = members_copy(around);

	json_put(chunk, "choices", choices);
	json_push(events, chunk);
	return chunk;
}

/* Takes ownership of `delta`. */
static void add_delta(json_t *events, json_t *around, json_t *delta)
{
	(void)add_chunk(
		events, around,
		json_pack("[{s:i, s:o, s:n}]", "index", 0, "delta", delta, "finish_reason"));
}

void chat_completions_write_events(json_t *whole, bool hide_usage, json_t *events)
{
	static const char *const repeated[] = { "id", "object", "created", "model" };
	OWNED(json) json_t *choices = member_take(whole, "choices");
	OWNED(json) json_t *usage = member_take(whole, "usage");
	json_t *choice = json_array_get(choices, 0);
	OWNED(json) json_t *message = member_take(choice, "message");
	OWNED(json) json_t *calls = member_take(message, "tool_calls");

	json_set_text(whole, "object", "chat.completion.chunk");
	add_delta(events, whole, json_pack("{s:o}", "role", member_take(message, "role")));
	add_delta(events, whole, json_incref(message));

	/* Only these are repeated with each call, since a reply may have any number of members. */
	OWNED(json) json_t *label = json_object();

	for (size_t i = 0; i < COUNT_OF(repeated); i++)
		json_put(label, repeated[i], json_incref(json_object_get(whole, repeated[i])));
	for (size_t i = 0; i < json_array_size(calls); i++) {
		json_set_integer(json_array_get(calls, i), "index", (int64_t)i);
		add_delta(events, label,
			  json_pack("{s:[O]}", "tool_calls", json_array_get(calls, i)));
	}
	json_put(choice, "delta", json_object());
	(void)add_chunk(events, whole, json_incref(choices));
	if (json_is_object(usage) && !hide_usage)
		json_put(add_chunk(events, whole, json_array()), "usage", json_incref(usage));
}

/* Some clients count only chunks. The role is left for later, since others would join the two. */
json_t *chat_completions_write_idle(const char *model, size_t number)
{
	(void)number;
	return json_pack("{s:s, s:s, s:i, s:o, s:[{s:i, s:{}, s:n}]}", "id", "chatcmpl-cage",
			 "object", "chat.completion.chunk", "created", 0, "model",
			 json_from_text(model), "choices", "index", 0, "delta", "finish_reason");
}
