#include "model/gateway/edits.h"

#include "model/gateway/codes.h"
#include "model/gateway/turns.h"
#include "model/wire/call.h"

bool edits_check(const struct edit_target *target, json_t *args, struct error *err)
{
	const struct wire *from = target->translation->from, *wire = from ? from : target->wire;
	struct parts copy = parts_copy(&(struct parts){ (struct part *)target->call, 1 });
	OWNED(messages) struct messages given = { 0 };
	struct parts *parts = &messages_add(&given, ROLE_ASSISTANT)->parts;

	part_set_args(copy.items, json_incref(args));
	if (from)
		offers_add_call(&target->translation->offers, from, copy.items, parts);
	else
		*parts = MOVE(copy, (struct parts){ 0 });
	parts_free(&copy);

	OWNED(json) json_t *items = turns_write(wire, &given);
	OWNED(messages) struct messages read = turns_read(wire, items);
	const struct part *got = messages_next(&read, PART_CALL, &(struct part_cursor){ 0 });
	bool is_text = got && got->form && got->form->spelling == ARGS_AS_FREE_TEXT;

	if (got && json_equal(got->args, args) && (!is_text || json_get_text(args, "input")))
		return true;
	return error_set(err, ERR_GATEWAY_BAD_REQUEST,
			 "a call of %.80s has a fixed form, which cannot hold these arguments",
			 target->call->tool);
}

json_t *edits_schema(const struct edit_target *target)
{
	for (size_t i = 0; i < json_array_size(target->offered); i++) {
		const json_t *tool = json_array_get(target->offered, i);

		if (string_is(json_get_text(tool, "name"), target->call->tool))
			return json_object_get(tool, "parameters");
	}
	return NULL;
}

void edits_apply(struct model_reply *reply, const json_t *edits)
{
	struct part_cursor at = { 0 };

	for (struct part *call; (call = messages_next(&reply->messages, PART_CALL, &at));)
		if (json_object_get(edits, call->id))
			part_set_args(call, json_incref(json_object_get(edits, call->id)));
}
