#include "model/gateway/denials.h"

#include <string.h>

#include "model/gateway/turns.h"

void denials_add_turn(const struct wire *wire, const struct model_reply *reply,
		      const json_t *denials, struct messages *out)
{
	struct messages turn = turn_of_reply(wire, reply);
	struct message results = { ROLE_TOOL };
	struct part_cursor at = { 0 };

	for (const struct part *call; (call = messages_next(&turn, PART_CALL, &at));)
		(void)parts_add_result(&results.parts, call,
				       json_incref(json_object_get(denials, call->id)), true);
	messages_append(out, turn);
	if (results.parts.count > 0)
		messages_push(out, results);
}

/* [{items, denial, next?}] from the last to the first, where `next` is the id of the call after. */
static json_t *list_denied(const struct wire *wire, const struct model_reply *reply,
			   const json_t *denials)
{
	OWNED(messages) struct messages turn = turn_of_reply(wire, reply);
	json_t *list = json_array(), *last = NULL;
	struct part_cursor at = { 0 };

	for (struct part *call; (call = messages_next(&turn, PART_CALL, &at));) {
		json_t *denial = json_object_get(denials, call->id);
		struct message alone = { ROLE_ASSISTANT, { call, 1 } };

		if (last)
			json_set_text(last, "next", call->id);
		last = NULL;
		if (denial) {
			last = json_pack("{s:o, s:O}", "items",
					 turns_write(wire, &(struct messages){ &alone, 1 }),
					 "denial", denial);
			(void)json_array_insert_new(list, 0, last);
		}
	}
	return list;
}

void denials_remember(struct memo *memo, const struct wire *wire, struct hash place,
		      const struct model_reply *given, const struct messages *turns,
		      const json_t *denials)
{
	if (turns->count == 0 && json_object_size(denials) == 0)
		return;

	OWNED(json)
	json_t *withheld = json_pack("{s:o, s:o}", "turns", turns_write(wire, turns), "calls",
				     list_denied(wire, given, denials));

	turn_note(memo, wire, place, given, denials, withheld);
}

/* ---- Putting back ---- */

static struct message *insert_message(struct messages *messages, size_t index)
{
	(void)messages_add(messages, ROLE_TOOL);

	struct message *slot = &messages->items[index];

	memmove(slot + 1, slot, (messages->count - 1 - index) * sizeof(*slot));
	*slot = (struct message){ ROLE_TOOL };
	return slot;
}

/* Takes over `part`. It goes before that of its kind with the id `next`, or else after the last. */
static void insert_part(struct messages *step, struct part part, const char *next)
{
	struct part_cursor at = { 0 }, where = { step->count };
	bool is_before = false;

	for (const struct part *other;
	     !is_before && (other = messages_next(step, part.kind, &at));) {
		is_before = string_is(other->id, next);
		where = (struct part_cursor){ at.message, at.part - is_before };
	}
	/* A message in the role of a tool is one result, and its other members belong to that. */
	if (where.message == step->count || step->items[where.message].role == ROLE_TOOL) {
		where = (struct part_cursor){ where.message +
					      (where.message < step->count && !is_before) };
		(void)insert_message(step, where.message);
	}
	parts_insert(&step->items[where.message].parts, where.part, part);
}

static void restore_call(const struct wire *wire, const json_t *denied, struct messages *step)
{
	OWNED(messages) struct messages read = turns_read(wire, json_object_get(denied, "items"));
	struct part *call = messages_next(&read, PART_CALL, &(struct part_cursor){ 0 });
	const struct part *other = messages_next(step, PART_CALL, &(struct part_cursor){ 0 });
	struct parts pair = parts_copy(&(struct parts){ call, 1 });

	/* The id of an item is refused without that of its reasoning, and some agents drop all. */
	if (other && !json_object_get(other->rest, "id"))
		(void)json_object_del(call->rest, "id");
	(void)parts_add_result(&pair, call, json_incref(json_object_get(denied, "denial")), true);
	for (size_t i = 0; i < pair.count; i++)
		insert_part(step, pair.items[i], json_get_text(denied, "next"));
	free(pair.items);
}

void denials_restore(struct memo *memo, const struct wire *wire, struct hash place,
		     struct messages *step)
{
	OWNED(json) json_t *withheld = turn_recall(memo, wire, place, step);

	if (!withheld)
		return;

	const json_t *calls = json_object_get(withheld, "calls");
	struct messages all = turns_read(wire, json_object_get(withheld, "turns"));

	for (size_t i = 0; i < json_array_size(calls); i++)
		restore_call(wire, json_array_get(calls, i), step);
	messages_append(&all, *step);
	*step = all;
}
