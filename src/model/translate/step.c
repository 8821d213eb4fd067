#include "model/translate/step.h"

#include <string.h>

#include "base/hash.h"
#include "model/wire/members.h"

#define ID_LENGTH_MAX 40 /* that every provider takes */

#define NO_RESULT "(no result came)"
#define NO_OUTPUT "(failed, with no output)"

/* A step while it is read. */
struct walk {
	const struct translation *translation;
	size_t position;
	struct translated_step *out;
	struct buffer text;	       /* of the model's turn */
	struct message calls, results; /* one result for each call, with no text until it comes */
	/* Each id that the workload has, to [N, INDEX…]: its calls lack a result from item N on. */
	json_t *waiting;
	struct message attached; /* media that a result cannot hold */
	struct messages after;
};

bool step_is_blank(const char *text)
{
	return !text[strspn(text, " \t\r\n")];
}

void step_join_text(const struct parts *parts, struct buffer *text)
{
	OWNED(buffer) struct buffer more = { 0 };

	parts_get_text(parts, &more);
	if (text->length > 0 && more.length > 0)
		buffer_add_text(text, "\n\n");
	buffer_add(text, more.data, more.length);
}

void step_keep_apart(const struct wire *to, struct parts *parts)
{
	for (size_t i = 0; i < parts->count && parts->count > 1; i++)
		if (!parts->items[i].rest)
			parts->items[i].rest = to->dialect->open_text();
}

/* ---- Tools ---- */

static void list_tools(const struct wire *wire, const struct parts *parts, json_t *tools)
{
	for (size_t i = 0; i < parts->count; i++) {
		if (parts->items[i].kind == PART_TOOL)
			json_push(tools, wire->write_tool(&parts->items[i]));
		else
			list_tools(wire, &parts->items[i].inner, tools);
	}
}

void step_list_tools(const struct wire *wire, const struct messages *messages, json_t *tools)
{
	for (size_t i = 0; i < messages->count; i++)
		list_tools(wire, &messages->items[i].parts, tools);
}

/* A search answers with tools, which the model is offered from then on. */
static void name_tools(const struct part *tool, const char *group, struct buffer *text)
{
	OWNED(str) char *name = offers_name(group, tool->tool);

	if (tool->inner.count == 0)
		buffer_printf(text, "%sThe tool %s is available.", text->length > 0 ? "\n" : "",
			      name);
	for (size_t i = 0; i < tool->inner.count; i++)
		name_tools(&tool->inner.items[i], tool->tool, text);
}

/* ---- Content ---- */

static void drop_members(const struct translation *translation, const char *owner,
			 const json_t *rest, json_t *dropped)
{
	OWNED(json) json_t *members = json_deep_copy(rest);

	dropped_add_members(dropped, owner, members, translation->from->dialect->silent_within);
}

static const char *type_of(const struct part *part)
{
	return json_get_text_or(part->rest, "type", part->kind == PART_MEDIA ? "media" : "block");
}

/* The model is told of what it does not get, so that it does not answer as if it had. */
static void add_media(const struct translation *translation, const struct part *part,
		      struct block *block, struct parts *out, json_t *dropped)
{
	const char *type = block->data ? block->media_type : type_of(part);

	if (!json_is_string(block->filename)) {
		json_decref(block->filename);
		block->filename = json_string("document.pdf");
	}

	json_t *written = block->data ? translation->to->dialect->write_media(block) : NULL;

	if (written) {
		parts_add(out, PART_MEDIA, NULL)->rest = written;
		return;
	}

	OWNED(str)
	char *note = string_format("[%.100s left out: it cannot be sent to this model]", type);

	dropped_add(dropped, "content", type);
	(void)parts_add(out, PART_TEXT, json_from_text(note));
}

/* Appends a bare text or a block of the provider's, or nothing. */
static void add_content(const struct translation *translation, const struct part *part,
			struct parts *out, json_t *dropped)
{
	const struct dialect *dialect = translation->from->dialect;
	OWNED(json) json_t *members = json_deep_copy(part->rest);
	OWNED(block) struct block block = { 0 };
	OWNED(buffer) struct buffer text = { 0 };

	if (part->kind == PART_CALL || part->kind == PART_RESULT || part->kind == PART_REASONING) {
		dropped_add(dropped, "content",
			    part->kind == PART_REASONING ? "reasoning" : "call");
		return;
	}
	dialect->read_block(part, members, &block);
	if (block.text)
		buffer_add_text(&text, json_string_value(block.text));
	else if (part->kind == PART_TOOL)
		name_tools(part, NULL, &text);
	else
		part_get_text(part, &text);
	if (text.length > 0) {
		(void)parts_add(out, PART_TEXT, json_from_bytes(text.data, text.length));
	} else if (part->kind == PART_MEDIA) {
		add_media(translation, part, &block, out, dropped);
	} else if (part->kind == PART_OPAQUE && part->inner.count == 0) {
		dropped_add(dropped, "content", type_of(part));
		return;
	}
	if (part->kind != PART_TOOL)
		dropped_add_members(dropped, "block", members, dialect->silent_within);
}

static bool is_blank_text(const struct part *part, const void *context)
{
	(void)context;
	return part->kind == PART_TEXT && step_is_blank(json_string_value(part->text));
}

static bool is_media(const struct part *part, const void *context)
{
	(void)context;
	return part->kind == PART_MEDIA;
}

/* For the places in which only text can stand. */
static void drop_media(struct parts *parts, const char *place, json_t *dropped)
{
	size_t count = parts->count;

	parts_remove_if(parts, is_media, NULL);
	if (parts->count < count)
		dropped_add(dropped, "content", place);
}

void step_read_system(const struct translation *translation, const struct parts *parts,
		      json_t *texts, json_t *dropped)
{
	OWNED(message) struct message said = { 0 };

	for (size_t i = 0; i < parts->count; i++)
		add_content(translation, &parts->items[i], &said.parts, dropped);
	drop_media(&said.parts, "system_media", dropped);
	for (size_t i = 0; i < said.parts.count; i++)
		json_push(texts, json_incref(said.parts.items[i].text));
}

/* ---- Calls and results ---- */

/* An id that the provider made goes back as it is, since it may carry a meaning. */
static char *choose_id(const struct walk *walk, const char *id)
{
	bool is_plain = *id && strlen(id) <= ID_LENGTH_MAX && !id[strspn(id, PLAIN_CHARACTERS)];

	if (!json_object_get(walk->waiting, id) &&
	    (is_plain || json_object_get(walk->translation->call_ids, id)))
		return string_copy(id);

	OWNED(str)
	char *unique = string_format("%zu %zu %s", walk->position, walk->calls.parts.count, id);

	return string_format("cage_%.24s", hash_to_hex(hash_bytes(unique, strlen(unique))).text);
}

static void read_call(struct walk *walk, const struct part *sent)
{
	OWNED(str) char *id = choose_id(walk, sent->id);
	OWNED(str) char *name = offers_name(sent->group, sent->tool);

	if (!json_object_get(walk->waiting, sent->id))
		json_put(walk->waiting, sent->id, json_pack("[i]", 1));
	json_push(json_object_get(walk->waiting, sent->id),
		  json_integer((json_int_t)walk->calls.parts.count));
	(void)parts_add_result(
		&walk->results.parts,
		parts_add_call(&walk->calls.parts, id, name, json_incref(sent->args)), NULL, false);
	drop_members(walk->translation, "call", sent->rest, walk->out->dropped);
}

/* NULL if no call of this step lacks a result with that id. */
static struct part *find_waiting(struct walk *walk, const char *id)
{
	json_t *indexes = json_object_get(walk->waiting, id);
	json_t *next = json_array_get(indexes, 0);
	const json_t *index = json_array_get(indexes, (size_t)json_integer_value(next));

	if (!index)
		return NULL;
	(void)json_integer_set(next, json_integer_value(next) + 1);
	return &walk->results.parts.items[json_integer_value(index)];
}

/* Appends the texts of a result to `text`, a line each, and its media to `media`. */
static void split_result(struct walk *walk, const struct part *sent, struct buffer *text,
			 struct parts *media)
{
	OWNED(message) struct message said = { 0 };

	if (sent->text)
		(void)parts_add(&said.parts, PART_TEXT, json_incref(sent->text));
	for (size_t i = 0; i < sent->inner.count; i++)
		add_content(walk->translation, &sent->inner.items[i], &said.parts,
			    walk->out->dropped);
	for (size_t i = 0; i < said.parts.count; i++) {
		const struct part *part = &said.parts.items[i];

		if (part->kind == PART_MEDIA) {
			parts_add(media, PART_MEDIA, NULL)->rest = json_incref(part->rest);
			continue;
		}
		if (text->length > 0 && text->data[text->length - 1] != '\n')
			buffer_add_char(text, '\n');
		part_get_text(part, text);
	}
	drop_members(walk->translation, "result", sent->rest, walk->out->dropped);
}

static void add_labelled(struct parts *out, const char *label, const char *id, const char *text,
			 const struct parts *media)
{
	OWNED(str)
	char *whole = string_format("%s %.100s:%s%s", label, id, *text ? "\n" : "", text);

	(void)parts_add(out, PART_TEXT, json_from_text(whole));
	for (size_t i = 0; i < media->count; i++)
		parts_add(out, PART_MEDIA, NULL)->rest = json_incref(media->items[i].rest);
}

/* A result whose call is gone would be rejected, so it goes into `said` as the user's words. */
static void read_result(struct walk *walk, const struct part *sent, struct parts *said)
{
	const struct dialect *dialect = walk->translation->to->dialect;
	struct part *result = find_waiting(walk, sent->id);
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(message) struct message media = { 0 };

	split_result(walk, sent, &text, &media.parts);
	if (sent->failed && step_is_blank(buffer_text(&text)))
		buffer_add_text(&text, NO_OUTPUT);
	if (sent->failed && (!result || !dialect->marks_failure))
		dropped_add(walk->out->dropped, "result", "failed");

	json_t *words = json_from_bytes(text.data, text.length);

	if (!result) {
		dropped_add(walk->out->dropped, "result", "call");
		add_labelled(said, "The result of the tool call", sent->id,
			     json_string_value(words), &media.parts);
		json_decref(words);
		return;
	}
	result->text = words;
	result->failed = sent->failed;
	if (dialect->media_in_results)
		result->inner = MOVE(media.parts, (struct parts){ 0 });
	else if (media.parts.count > 0)
		add_labelled(&walk->attached.parts, "Attached to the result of the tool call",
			     result->id, "", &media.parts);
}

/* ---- Messages ---- */

static void add_message(const struct walk *walk, struct messages *out, enum message_role role,
			struct parts *parts)
{
	parts_remove_if(parts, is_blank_text, NULL);
	if (parts->count == 0)
		return;
	step_keep_apart(walk->translation->to, parts);
	for (size_t i = 0; i < parts->count; i++)
		parts->items[i].place = walk->translation->to->dialect->content;
	messages_add(out, role)->parts = MOVE(*parts, (struct parts){ 0 });
}

static void read_turn(struct walk *walk, const struct message *message)
{
	OWNED(message) struct message said = { 0 }, strays = { 0 };

	parts_get_reasoning(&message->parts, &walk->out->reasoning);
	for (size_t i = 0; i < message->parts.count; i++) {
		const struct part *part = &message->parts.items[i];

		if (part->kind == PART_CALL)
			read_call(walk, part);
		else if (part->kind == PART_RESULT)
			read_result(walk, part, &strays.parts);
		else if (part->kind == PART_REASONING)
			walk->out->has_reasoning = true;
		else
			add_content(walk->translation, part, &said.parts, walk->out->dropped);
	}
	drop_media(&said.parts, "assistant_media", walk->out->dropped);
	step_join_text(&said.parts, &walk->text);
	add_message(walk, &walk->after, ROLE_USER, &strays.parts);
}

static void read_system(struct walk *walk, const struct message *message)
{
	OWNED(json) json_t *texts = json_array();
	OWNED(message) struct message said = { 0 };
	bool keeps_role = walk->translation->to->dialect->system_mid_way;

	step_read_system(walk->translation, &message->parts,
			 walk->position == 0 ? walk->out->system : texts, walk->out->dropped);
	for (size_t i = 0; i < json_array_size(texts); i++)
		(void)parts_add(&said.parts, PART_TEXT, json_incref(json_array_get(texts, i)));
	if (said.parts.count > 0 && !keeps_role)
		dropped_add(walk->out->dropped, "role", "system");
	add_message(walk, &walk->after, keeps_role ? ROLE_SYSTEM : ROLE_USER, &said.parts);
}

static void read_users(struct walk *walk, const struct message *message)
{
	OWNED(message) struct message said = { 0 };
	bool has_results = false;

	for (size_t i = 0; i < message->parts.count; i++) {
		const struct part *part = &message->parts.items[i];

		has_results |= part->kind == PART_RESULT;
		if (part->kind == PART_RESULT)
			read_result(walk, part, &said.parts);
		else
			add_content(walk->translation, part, &said.parts, walk->out->dropped);
	}
	parts_remove_if(&said.parts, is_blank_text, NULL);
	/* Without it, the model's own turn could come last, and be taken for one to go on with. */
	if (said.parts.count == 0 && !has_results)
		(void)parts_add(&said.parts, PART_TEXT, json_string(STEP_NO_TEXT));
	add_message(walk, &walk->after, ROLE_USER, &said.parts);
}

/* The turn, then all its results together, then whatever else was said. */
static void finish(struct walk *walk)
{
	struct messages *out = &walk->out->messages;
	struct message turn = { ROLE_ASSISTANT };

	if (!step_is_blank(buffer_text(&walk->text)))
		(void)parts_add(&turn.parts, PART_TEXT,
				json_from_bytes(walk->text.data, walk->text.length));
	for (size_t i = 0; i < walk->calls.parts.count; i++) {
		const struct part *call = &walk->calls.parts.items[i];
		struct part *result = &walk->results.parts.items[i];

		(void)parts_add_call(&turn.parts, call->id, call->tool, json_incref(call->args));
		result->failed |= !result->text;
		if (!result->text)
			result->text = json_string(NO_RESULT);
	}
	if (turn.parts.count > 0)
		messages_push(out, turn);
	if (walk->results.parts.count > 0)
		messages_push(out, MOVE(walk->results, (struct message){ 0 }));
	add_message(walk, out, ROLE_USER, &walk->attached.parts);
	messages_append(out, walk->after);
}

struct translated_step step_translate(const struct translation *translation,
				      const struct messages *step, size_t position)
{
	struct translated_step out = { .system = json_array(), .dropped = json_object() };
	struct walk walk = { translation, position, &out, .results = { ROLE_TOOL },
			     .waiting = json_object() };

	for (size_t i = 0; i < step->count; i++) {
		const struct message *message = &step->items[i];

		drop_members(translation, "message", message->rest, out.dropped);
		if (message->role == ROLE_ASSISTANT)
			read_turn(&walk, message);
		else if (message->role == ROLE_SYSTEM)
			read_system(&walk, message);
		else
			read_users(&walk, message);
	}
	finish(&walk);
	buffer_free(&walk.text);
	message_free(&walk.calls);
	message_free(&walk.attached);
	json_decref(walk.waiting);
	return out;
}

void drop_translated_step(struct translated_step *step)
{
	messages_free(&step->messages);
	json_decref(step->system);
	json_decref(step->dropped);
	buffer_free(&step->reasoning);
}
