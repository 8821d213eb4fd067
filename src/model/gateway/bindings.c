#include "model/gateway/bindings.h"

#include "model/gateway/turns.h"

struct hash bindings_opening(const struct translation *translation)
{
	if (!translation->from || !translation->to->dialect->binds_reasoning)
		return (struct hash){ 0 };

	OWNED(json)
	json_t *opening = json_pack("[O, O?]", translation->system,
				    json_object_get(translation->request, "tools"));

	return memo_key((struct hash){ 0 }, opening);
}

struct hash bindings_prefix(const struct passage *history)
{
	struct sha256_ctx sent = history->sent;
	const struct hash parts[] = { history->opening, history->prompt, hash_finish(&sent) };

	return hash_bytes(parts, sizeof(parts));
}

void bindings_remember(struct memo *memo, const struct wire *wire, struct hash place,
		       struct hash prefix, const struct model_reply *given, const json_t *denials)
{
	OWNED(json) json_t *name = json_from_text(hash_to_hex(prefix).text);

	turn_note(memo, wire, place, given, denials, name);
}

bool bindings_hold(struct memo *memo, const struct wire *wire, const struct passage *before,
		   const struct messages *step)
{
	OWNED(json) json_t *name = turn_recall(memo, wire, before->place, step);

	return string_is(json_string_value(name), hash_to_hex(bindings_prefix(before)).text);
}

static bool is_reasoning(const struct part *part, const void *context)
{
	(void)context;
	return part->kind == PART_REASONING;
}

bool bindings_strip(struct messages *step)
{
	bool had_any = messages_count(step, PART_REASONING) > 0;

	if (had_any)
		turn_remove_parts(step, is_reasoning, NULL);
	return had_any;
}
