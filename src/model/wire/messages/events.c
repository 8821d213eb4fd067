/* The events of a streamed Messages reply. */
#include "model/wire/ending.h"
#include "model/wire/members.h"
#include "model/wire/messages/format.h"

/* The strings of a block that come in deltas, each of the type NAME_delta. */
static const char *const texts[] = { "text", "thinking", "signature" };

/* ---- Reading ---- */

static void fold_delta(struct fold *fold, json_t *block, const json_t *delta)
{
	const json_t *input = json_object_get(delta, "partial_json");
	json_t *citation = json_object_get(delta, "citation");

	for (size_t i = 0; i < COUNT_OF(texts); i++)
		fold_join(fold, block, texts[i], json_object_get(delta, texts[i]));
	/* The input stays text for now, since it may never come to be whole. */
	if (json_string_length(input) > 0 && has_type(block, "tool_use"))
		fold_join(fold, block, "input", input);
	if (block && citation)
		(void)fold_add(fold, member_list(block, "citations"), json_incref(citation));
}

static void fold_usage(struct fold *fold, json_t *counts)
{
	const char *key;
	json_t *count;

	json_object_foreach (counts, key, count)
		if (!json_is_null(count))
			json_put(member_object(fold->whole, "usage"), key, json_incref(count));
}

void messages_fold(struct fold *fold, json_t *event)
{
	json_t *block = json_object_get(event, "content_block");
	json_t *delta = json_object_get(event, "delta");
	size_t last = json_array_size(fold->parts) - 1;
	size_t index = (size_t)json_get_integer(event, "index", (int64_t)last);

	if (has_type(event, "message_start")) {
		(void)json_object_update(fold->whole, json_object_get(event, "message"));
	} else if (has_type(event, "content_block_start") && json_is_object(block)) {
		(void)fold_add(fold, fold->parts, json_incref(block));
	} else if (has_type(event, "content_block_delta")) {
		fold_delta(fold, json_array_get(fold->parts, index < last ? index : last), delta);
	} else if (has_type(event, "message_delta")) {
		/* A refusal stands, however the stream is closed. */
		if (ending_find(json_get_text(fold->whole, "stop_reason")) != STOP_REFUSAL)
			(void)json_object_update(fold->whole, delta);
		fold_usage(fold, json_object_get(event, "usage"));
	}
	fold->complete |=
		has_type(event, "message_stop") || json_get_text(fold->whole, "stop_reason");
}

json_t *messages_unfold(struct fold *fold)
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

/* ---- Writing ---- */

/* Takes ownership of `value`. With a NULL `key` the event has only its index. */
static void add_block_event(json_t *events, const char *type, size_t index, const char *key,
			    json_t *value)
{
	json_t *event = json_pack("{s:s, s:I}", "type", type, "index", (json_int_t)index);

	json_put(event, key, value);
	json_push(events, event);
}

/* Empties `block`, and returns the deltas that fill it again. The caller owns them. */
static json_t *take_deltas(json_t *block)
{
	json_t *deltas = json_array();

	if (has_type(block, "tool_use")) {
		OWNED(buffer) struct buffer input = { 0 };

		json_add_compact(&input, json_object_get(block, "input"));
		json_push(deltas,
			  json_pack("{s:s, s:o}", "type", "input_json_delta", "partial_json",
				    json_from_bytes(input.data, input.length)));
		json_put(block, "input", json_object());
		return deltas;
	}
	for (size_t i = 0; i < COUNT_OF(texts); i++) {
		json_t *text = json_object_get(block, texts[i]);

		if (json_string_length(text) == 0)
			continue;
		json_push(deltas,
			  json_pack("{s:s+, s:O}", "type", texts[i], "_delta", texts[i], text));
		json_set_text(block, texts[i], "");
	}
	return deltas;
}

static void write_block(json_t *events, size_t index, json_t *block)
{
	OWNED(json) json_t *deltas = take_deltas(block);

	add_block_event(events, "content_block_start", index, "content_block", json_incref(block));
	for (size_t i = 0; i < json_array_size(deltas); i++)
		add_block_event(events, "content_block_delta", index, "delta",
				json_incref(json_array_get(deltas, i)));
	add_block_event(events, "content_block_stop", index, NULL, NULL);
}

void messages_write_events(json_t *whole, bool hide_usage, json_t *events)
{
	static const char *const endings[] = { "stop_reason", "stop_sequence", "stop_details" };
	OWNED(json) json_t *blocks = member_take(whole, "content");
	json_t *ending = json_object();

	(void)hide_usage;
	for (size_t i = 0; i < COUNT_OF(endings); i++)
		json_put(ending, endings[i], member_take(whole, endings[i]));
	members_fill(whole,
		     json_pack("{s:[], s:n, s:n}", "content", "stop_reason", "stop_sequence"));
	json_push(events, json_pack("{s:s, s:O}", "type", "message_start", "message", whole));
	for (size_t i = 0; i < json_array_size(blocks); i++)
		write_block(events, i, json_array_get(blocks, i));
	json_push(events, json_pack("{s:s, s:o, s:O}", "type", "message_delta", "delta", ending,
				    "usage", json_object_get(whole, "usage")));
	json_push(events, json_pack("{s:s}", "type", "message_stop"));
}

json_t *messages_write_idle(const char *model, size_t number)
{
	(void)model, (void)number;
	return json_pack("{s:s}", "type", "ping");
}
