#include "model/gateway/links.h"

#include <string.h>

#include "model/wire/members.h"

static struct hash key_of_id(const char *id)
{
	OWNED(json) json_t *text = json_from_text(id);

	return memo_key((struct hash){ 0 }, text);
}

/* `seen` counts the calls of a turn so far, since two may be alike. */
static struct hash key_of_call(struct hash place, const struct part *call, json_t *seen)
{
	OWNED(json) json_t *words = json_pack("[o, O]", json_from_text(call->tool), call->args);
	struct hash key = memo_key(place, words);
	int64_t count = json_get_integer(seen, hash_to_hex(key).text, 0) + 1;

	json_set_integer(seen, hash_to_hex(key).text, count);
	return memo_key(key, json_object_get(seen, hash_to_hex(key).text));
}

void links_remember(struct memo *memo, struct hash place, const struct model_reply *given,
		    const json_t *denials)
{
	OWNED(json) json_t *seen = json_object();
	struct part_cursor at = { 0 };

	for (const struct part *call; (call = messages_next(&given->messages, PART_CALL, &at));) {
		if (json_object_get(denials, call->id))
			continue;
		memo_set(memo, key_of_id(call->id), json_null());
		memo_set(memo, key_of_call(place, call, seen), json_from_text(call->id));
	}
}

/* The id that the workload got, if the part has it in some form, or NULL. Borrowed from the part.
 */
static const char *known_id(struct memo *memo, const struct part *part)
{
	OWNED(str) char *prefix = string_format("%s__", part->tool ? part->tool : "");

	if (memo_get(memo, key_of_id(part->id)))
		return part->id;
	if (string_starts(part->id, prefix) && memo_get(memo, key_of_id(part->id + strlen(prefix))))
		return part->id + strlen(prefix);
	return NULL;
}

static void set_id(struct part *part, const char *id)
{
	free(MOVE(part->id, string_copy(id)));
}

static void restore_call(struct memo *memo, struct hash key, struct part *call)
{
	const char *id = known_id(memo, call);

	if (!id)
		id = json_string_value(memo_get(memo, key));
	if (id)
		set_id(call, id);
	else if (string_is(call->id, ""))
		free(MOVE(call->id, string_format("cage%.12s", hash_to_hex(key).text)));
}

/* The calls of a step that wait for a result. */
struct waiting {
	json_t *renamed;  /* the id that a call came with, to the one that it has now */
	json_t *by_tool;  /* a name, to the ids of its calls from the last to the first */
	json_t *answered; /* a set of ids */
};

static void restore_result(struct memo *memo, const struct waiting *waiting, struct part *result)
{
	const char *id = json_get_text(waiting->renamed, result->id);

	if (!id)
		id = known_id(memo, result);
	if (id) {
		set_id(result, id);
		json_set_bool(waiting->answered, result->id, true);
	}
}

static void match_by_name(const struct waiting *waiting, struct part *result)
{
	json_t *ids = json_object_get(waiting->by_tool, result->tool ? result->tool : "");

	while (!*result->id && json_array_size(ids) > 0) {
		size_t last = json_array_size(ids) - 1;
		const char *id = json_string_value(json_array_get(ids, last));

		if (!json_object_get(waiting->answered, id)) {
			set_id(result, id);
			json_set_bool(waiting->answered, id, true);
		}
		(void)json_array_remove(ids, last);
	}
}

static json_t *list_by_tool(const struct messages *step)
{
	json_t *by_tool = json_object();

	for (size_t i = step->count; i-- > 0;) {
		for (size_t j = step->items[i].parts.count; j-- > 0;) {
			const struct part *call = &step->items[i].parts.items[j];

			if (call->kind == PART_CALL)
				json_push(member_list(by_tool, call->tool),
					  json_from_text(call->id));
		}
	}
	return by_tool;
}

void links_restore(struct memo *memo, struct hash place, struct messages *step)
{
	OWNED(json) json_t *seen = json_object(), *renamed = json_object();
	OWNED(json) json_t *answered = json_object();
	struct part_cursor calls = { 0 }, named = { 0 }, unnamed = { 0 };
	struct part *part;

	while ((part = messages_next(step, PART_CALL, &calls))) {
		OWNED(str) char *sent = string_copy(part->id);

		restore_call(memo, key_of_call(place, part, seen), part);
		if (*sent)
			json_set_text(renamed, sent, part->id);
	}

	OWNED(json) json_t *by_tool = list_by_tool(step);
	const struct waiting waiting = { renamed, by_tool, answered };

	while ((part = messages_next(step, PART_RESULT, &named)))
		restore_result(memo, &waiting, part);
	while ((part = messages_next(step, PART_RESULT, &unnamed)))
		match_by_name(&waiting, part);
}
