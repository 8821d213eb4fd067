#include "model/gateway/turns.h"

#include <ctype.h>
#include <string.h>

#include "model/gateway/allow_list.h"
#include "model/wire/request.h"

json_t *turns_write(const struct wire *wire, const struct messages *messages)
{
	json_t *items = json_array();

	for (size_t i = 0; i < messages->count; i++)
		wire->write_item(&messages->items[i], items);
	return items;
}

struct messages turns_read(const struct wire *wire, const json_t *items)
{
	struct messages messages = { 0 };

	for (size_t i = 0; i < json_array_size(items); i++)
		messages_push(&messages, wire->read_item(json_array_get(items, i)));
	return messages;
}

static bool is_result(const struct part *part, const void *context)
{
	(void)context;
	return part->kind == PART_RESULT;
}

struct messages turn_of_reply(const struct wire *wire, const struct model_reply *reply)
{
	OWNED(messages) struct messages said = { 0 };

	request_add_reply(wire, reply, &said);
	/* Only the workload and the broker answer calls. */
	for (size_t i = 0; i < said.count; i++)
		parts_remove_if(&said.items[i].parts, is_result, NULL);

	OWNED(json)
	json_t *items = turns_write(wire, &said), *allowed = allow_list_sift(wire, items);

	if (wire->make_stateless)
		wire->make_stateless(allowed);

	struct messages turn = turns_read(wire, allowed);

	/* Once more, since the allow-list may have left a message without content. */
	for (size_t i = 0; i < turn.count; i++)
		wire->make_history(&turn.items[i]);
	return turn;
}

/* ---- Knowing a turn again ---- */

/* Ids are unique in a run. */
static struct hash key_of_call(const struct wire *wire, const struct part *call)
{
	OWNED(json) json_t *name = json_pack("[s, o]", wire->name, json_from_text(call->id));

	return memo_key((struct hash){ 0 }, name);
}

/* Agents trim and join texts, so white space does not count. */
static struct hash hash_words(const struct buffer *text)
{
	OWNED(json) json_t *readable = json_from_bytes(text->data, text->length);
	OWNED(buffer) struct buffer words = { 0 };

	for (const char *at = json_string_value(readable); *at; at++)
		if (!isspace((unsigned char)*at))
			buffer_add_char(&words, *at);
	return hash_bytes(buffer_text(&words), words.length);
}

static struct hash hash_text(const struct messages *messages)
{
	OWNED(buffer) struct buffer text = { 0 };

	for (size_t i = 0; i < messages->count; i++)
		if (messages->items[i].role == ROLE_ASSISTANT)
			parts_get_text(&messages->items[i].parts, &text);
	return hash_words(&text);
}

static struct hash key_of_text(const struct wire *wire, struct hash place,
			       const struct messages *messages)
{
	OWNED(json)
	json_t *name = json_pack("[s, s]", wire->name, hash_to_hex(hash_text(messages)).text);

	return memo_key(place, name);
}

void turn_note(struct memo *memo, const struct wire *wire, struct hash place,
	       const struct model_reply *given, const json_t *denials, const json_t *value)
{
	OWNED(buffer) struct buffer text = { 0 };
	struct part_cursor at = { 0 };
	const struct part *first;

	do
		first = messages_next(&given->messages, PART_CALL, &at);
	while (first && json_object_get(denials, first->id));
	/* As text it is smallest, and the memo can weigh it. */
	json_add_compact(&text, value);
	memo_set(memo,
		 first ? key_of_call(wire, first) : key_of_text(wire, place, &given->messages),
		 json_from_bytes(text.data, text.length));
}

json_t *turn_recall(struct memo *memo, const struct wire *wire, struct hash place,
		    const struct messages *step)
{
	struct part_cursor at = { 0 };
	const json_t *text = NULL;
	json_t *value = NULL;
	struct error ignored;

	if (step->count == 0 || step->items[0].role != ROLE_ASSISTANT)
		return NULL;
	if (messages_count(step, PART_CALL) == 0)
		text = memo_get(memo, key_of_text(wire, place, step));
	for (const struct part *call; !text && (call = messages_next(step, PART_CALL, &at));)
		text = memo_get(memo, key_of_call(wire, call));
	return text && json_parse(json_string_value(text), json_string_length(text), &value,
				  &ignored)
		       ? value
		       : NULL;
}

/* ---- The provider's own form ---- */

static bool is_among(const struct part *part, const void *ids)
{
	return part->kind == PART_CALL && json_object_get(ids, part->id);
}

static bool is_said(const struct part *part, const void *context)
{
	(void)context;
	return part->kind == PART_TEXT || part->kind == PART_REFUSAL;
}

void turn_remove_parts(struct messages *turn, bool (*unwanted)(const struct part *, const void *),
		       const void *context)
{
	size_t kept = 0;

	for (size_t i = 0; i < turn->count; i++) {
		parts_remove_if(&turn->items[i].parts, unwanted, context);
		if (turn->items[i].parts.count > 0)
			turn->items[kept++] = turn->items[i];
		else
			message_free(&turn->items[i]);
	}
	turn->count = kept;
}

void turns_remember(struct memo *memo, const struct wire *wire, struct hash place,
		    const struct model_reply *given, const json_t *denials)
{
	OWNED(messages) struct messages turn = turn_of_reply(wire, given);

	turn_remove_parts(&turn, is_among, denials);

	OWNED(json) json_t *items = turns_write(wire, &turn);

	turn_note(memo, wire, place, given, denials, items);
}

/* Takes over `part`, and puts it before the turn's first call or else at its end. */
static void insert_part(struct messages *turn, bool before_calls, struct part part)
{
	struct part_cursor at = { 0 };

	if (turn->count == 0)
		(void)messages_add(turn, ROLE_ASSISTANT);
	if (before_calls && messages_next(turn, PART_CALL, &at))
		at.part--;
	else
		at = (struct part_cursor){ turn->count - 1,
					   turn->items[turn->count - 1].parts.count };
	parts_insert(&turn->items[at.message].parts, at.part, part);
}

static void adopt_text(struct messages *turn, const struct messages *told)
{
	OWNED(buffer) struct buffer text = { 0 };

	if (hash_equal(hash_text(turn), hash_text(told)))
		return;
	turn_remove_parts(turn, is_said, NULL);
	for (size_t i = 0; i < told->count; i++)
		parts_get_text(&told->items[i].parts, &text);
	if (text.length > 0)
		insert_part(turn, true,
			    (struct part){ PART_TEXT, json_from_bytes(text.data, text.length) });
}

/* NULL if there is none. */
static const struct part *find_call(const struct messages *told, const char *id)
{
	struct part_cursor at = { 0 };
	const struct part *call;

	do
		call = messages_next(told, PART_CALL, &at);
	while (call && !string_is(call->id, id));
	return call;
}

/*
 * The workload's calls are plain functions. A call of the model's in another form is replaced,
 * since its arguments may be members of the item, and these have not met the allow-list.
 */
static bool is_not_told(const struct part *part, const void *told)
{
	if (part->kind != PART_CALL)
		return false;

	const struct part *sent = find_call(told, part->id);

	return !sent || sent->form != part->form;
}

/* A reply has few calls, however many the workload claims. */
static void adopt_calls(struct messages *turn, const struct messages *told)
{
	OWNED(json) json_t *kept = json_object();
	struct part_cursor at = { 0 };
	const struct part *sent;
	struct part *call;

	turn_remove_parts(turn, is_not_told, told);
	while ((call = messages_next(turn, PART_CALL, &at)) && (sent = find_call(told, call->id))) {
		json_set_bool(kept, call->id, true);
		free(MOVE(call->tool, string_copy(sent->tool)));
		if (!json_equal(call->args, sent->args))
			part_set_args(call, json_incref(sent->args));
	}
	for (at = (struct part_cursor){ 0 }; (sent = messages_next(told, PART_CALL, &at));)
		if (json_object_del(kept, sent->id) < 0)
			insert_part(turn, false,
				    (struct part){ PART_CALL, .id = string_copy(sent->id),
						   .tool = string_copy(sent->tool),
						   .args = json_incref(sent->args) });
}

bool turns_restore(struct memo *memo, const struct wire *wire, struct hash place,
		   const struct buffer *reasoning, struct messages *step)
{
	OWNED(json) json_t *items = turn_recall(memo, wire, place, step);
	OWNED(buffer) struct buffer thought = { 0 };
	struct messages told = { step->items };

	if (!items)
		return false;

	struct messages turn = turns_read(wire, items);

	while (told.count < step->count && step->items[told.count].role == ROLE_ASSISTANT)
		told.count++;
	adopt_text(&turn, &told);
	adopt_calls(&turn, &told);
	for (size_t i = 0; i < turn.count; i++)
		parts_get_reasoning(&turn.items[i].parts, &thought);
	for (size_t i = told.count; i < step->count; i++)
		messages_push(&turn, MOVE(step->items[i], (struct message){ 0 }));
	messages_free(step);
	*step = turn;
	return reasoning->length == 0 || hash_equal(hash_words(reasoning), hash_words(&thought));
}
