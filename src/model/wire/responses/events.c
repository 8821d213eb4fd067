/* The events of a streamed Responses reply. */
#include "model/wire/members.h"
#include "model/wire/responses/format.h"

/* ---- Reading ---- */

/* Each item comes whole when it is done, so the deltas add nothing. */
void responses_fold(struct fold *fold, json_t *event)
{
	json_t *item = json_object_get(event, "item");

	if (has_type(event, "response.output_item.done") && item)
		(void)fold_add(fold, fold->parts, json_incref(item));
	if (has_type(event, "response.completed") || has_type(event, "response.incomplete") ||
	    has_type(event, "response.failed")) {
		(void)json_object_update(fold->whole, json_object_get(event, "response"));
		fold->complete = true;
	}
	if (has_type(event, "response.completed"))
		members_fill(fold->whole, json_pack("{s:s}", "status", "completed"));
	if (has_type(event, "response.incomplete"))
		json_set_text(fold->whole, "status", "incomplete");
	if (has_type(event, "response.failed"))
		json_set_text(fold->whole, "status", "failed");
}

/* The last event should repeat every item, but some servers leave out a few, or all. */
json_t *responses_unfold(struct fold *fold)
{
	size_t repeated = json_array_size(json_object_get(fold->whole, "output"));

	if (repeated == 0 || repeated < json_array_size(fold->parts))
		json_put(fold->whole, "output", json_incref(fold->parts));
	return json_incref(fold->whole);
}

/* ---- Writing ---- */

/* A string that comes in a delta, and then whole, in the events response.STEM.delta and .done. */
static const struct streamed {
	const char *type, *member, *stem;
	bool has_logprobs;
} streamed[] = {
	{ "function_call", "arguments", "function_call_arguments" },
	{ "custom_tool_call", "input", "custom_tool_call_input" },
	{ "output_text", "text", "output_text", .has_logprobs = true },
	{ "refusal", "refusal", "refusal" },
	{ "summary_text", "text", "reasoning_summary_text" },
	{ "reasoning_text", "text", "reasoning_text" },
};

/* A list in an item, whose blocks come between response.STEM.added and .done. */
static const struct listed {
	const char *member, *index, *stem;
} listed[] = {
	{ "summary", "summary_index", "reasoning_summary_part" },
	{ "content", "content_index", "content_part" },
};

/* `where` has the members that say which item and block. Returns the event, borrowed. */
static json_t *add_event(json_t *events, const char *stem, const char *step, json_t *where,
			 const char *key, json_t *value)
{
	OWNED(str) char *type = string_format("response.%s%s", stem, step);
	json_t *event = json_pack("{s:s, s:I}", "type", type, "sequence_number",
				  (json_int_t)json_array_size(events));

	(void)json_object_update(event, where);
	json_put(event, key, json_incref(value));
	json_push(events, event);
	return event;
}

static const struct streamed *find_streamed(const json_t *object)
{
	for (size_t i = 0; i < COUNT_OF(streamed); i++)
		if (has_type(object, streamed[i].type) &&
		    json_is_string(json_object_get(object, streamed[i].member)))
			return &streamed[i];
	return NULL;
}

/* An item or a block as it is before its first delta. The caller owns it. */
static json_t *emptied(json_t *object)
{
	const struct streamed *string = find_streamed(object);
	json_t *empty = members_copy(object);

	if (string)
		json_set_text(empty, string->member, "");
	for (size_t i = 0; i < COUNT_OF(listed); i++)
		if (json_is_array(json_object_get(empty, listed[i].member)))
			json_put(empty, listed[i].member, json_array());
	if (json_get_text(empty, "status"))
		json_set_text(empty, "status", "in_progress");
	return empty;
}

static void write_string(json_t *events, json_t *where, const json_t *object)
{
	const struct streamed *string = find_streamed(object);

	if (!string)
		return;

	OWNED(json) json_t *members = members_copy(where);
	json_t *text = json_object_get(object, string->member);

	if (string->has_logprobs)
		json_put(members, "logprobs", json_array());
	(void)add_event(events, string->stem, ".delta", members, "delta", text);
	json_put(add_event(events, string->stem, ".done", members, string->member, text), "name",
		 json_incref(json_object_get(object, "name")));
}

static void write_blocks(json_t *events, json_t *item_place, const struct listed *list,
			 const json_t *blocks)
{
	OWNED(json) json_t *where = members_copy(item_place);

	for (size_t i = 0; i < json_array_size(blocks); i++) {
		json_t *block = json_array_get(blocks, i);
		OWNED(json) json_t *empty = emptied(block);

		json_set_integer(where, list->index, (int64_t)i);
		(void)add_event(events, list->stem, ".added", where, "part", empty);
		write_string(events, where, block);
		(void)add_event(events, list->stem, ".done", where, "part", block);
	}
}

static void write_item(json_t *events, size_t index, json_t *item)
{
	OWNED(json) json_t *place = json_pack("{s:I}", "output_index", (json_int_t)index);
	OWNED(json) json_t *inside = members_copy(place), *empty = emptied(item);

	json_put(inside, "item_id", json_incref(json_object_get(item, "id")));
	(void)add_event(events, "output_item", ".added", place, "item", empty);
	write_string(events, inside, item);
	for (size_t i = 0; i < COUNT_OF(listed); i++)
		write_blocks(events, inside, &listed[i], json_object_get(item, listed[i].member));
	(void)add_event(events, "output_item", ".done", place, "item", item);
}

void responses_write_events(json_t *whole, bool hide_usage, json_t *events)
{
	const json_t *output = json_object_get(whole, "output");
	bool cut = string_is(json_get_text(whole, "status"), "incomplete");
	OWNED(json) json_t *begun = members_copy(whole);

	(void)hide_usage;
	(void)json_object_update_new(begun,
				     json_pack("{s:s, s:[], s:n, s:n}", "status", "in_progress",
					       "output", "usage", "incomplete_details"));
	(void)add_event(events, "created", "", NULL, "response", begun);
	(void)add_event(events, "in_progress", "", NULL, "response", begun);
	for (size_t i = 0; i < json_array_size(output); i++)
		write_item(events, i, json_array_get(output, i));
	(void)add_event(events, cut ? "incomplete" : "completed", "", NULL, "response", whole);
}

/* ---- Before the reply is known ---- */

/* Clients hold a stream to the id that it began with. Nothing is stored under any id. */
#define EARLY_ID "resp_cage"

static json_t *empty_response(const char *model, const char *status)
{
	return json_pack("{s:s, s:s, s:i, s:o, s:s, s:[]}", "id", EARLY_ID, "object", "response",
			 "created_at", 0, "model", json_from_text(model), "status", status,
			 "output");
}

/* Codex counts events, and not comments. OpenAI's SDK wants this one first. */
json_t *responses_write_idle(const char *model, size_t number)
{
	return json_pack("{s:s, s:I, s:o}", "type",
			 number == 0 ? "response.created" : "response.in_progress",
			 "sequence_number", (json_int_t)number, "response",
			 empty_response(model, "in_progress"));
}

void responses_follow_idle(json_t *events, size_t count)
{
	if (has_type(json_array_get(events, 0), "response.created"))
		(void)json_array_remove(events, 0);
	for (size_t i = 0; i < json_array_size(events); i++) {
		json_t *event = json_array_get(events, i);

		json_set_integer(event, "sequence_number", (int64_t)(count + i));
		if (json_object_get(event, "response"))
			json_set_text(member_unshare(event, "response"), "id", EARLY_ID);
	}
}

/* OpenAI's SDK raises the first of these, and Codex the second. */
void responses_write_failure(json_t *body, json_t *events)
{
	json_t *sent = json_object_get(body, "error"), *error = members_copy(sent);
	json_t *response = empty_response("", "failed");

	json_set_text(error, "code", json_get_text_or(sent, "code", "server_error"));
	json_put(response, "error", error);
	json_push(events, json_pack("{s:s, s:O, s:O?, s:n, s:O}", "type", "error", "code",
				    json_object_get(error, "code"), "message",
				    json_object_get(error, "message"), "param", "error", error));
	json_push(events, json_pack("{s:s, s:o}", "type", "response.failed", "response", response));
}
