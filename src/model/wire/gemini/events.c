/* The events of a streamed Gemini reply. Each has the shape of a whole reply, and adds parts. */
#include "model/wire/ending.h"
#include "model/wire/gemini/format.h"
#include "model/wire/members.h"

static bool is_thought(const json_t *part)
{
	return json_get_bool(part, "thought", false);
}

/* ---- Reading ---- */

/* A part with a signature must go back as it came, so only these are joined. */
static bool is_only_text(const json_t *part)
{
	return json_is_string(json_object_get(part, "text")) &&
	       json_object_size(part) == (json_object_get(part, "thought") ? 2 : 1);
}

static void fold_parts(struct fold *fold, const json_t *parts)
{
	for (size_t i = 0; i < json_array_size(parts); i++) {
		json_t *last = json_array_get(fold->parts, json_array_size(fold->parts) - 1);
		json_t *part = json_array_get(parts, i);

		if (i == 0 && is_only_text(last) && is_only_text(part) &&
		    is_thought(last) == is_thought(part))
			fold_join(fold, last, "text", json_object_get(part, "text"));
		else
			(void)fold_add(fold, fold->parts, json_incref(part));
	}
}

static void fold_candidate(struct fold *fold, json_t *candidate)
{
	OWNED(json) json_t *content = member_take(candidate, "content");
	json_t *whole = member_object(fold->whole, "candidate");
	bool ends = *json_get_text_or(candidate, "finishReason", "") != '\0';

	fold->complete |= ends;
	if (!ends || ending_find(json_get_text(whole, "finishReason")) == STOP_REFUSAL)
		(void)json_object_del(candidate, "finishReason");
	(void)json_object_update(whole, candidate);
	fold_parts(fold, json_object_get(content, "parts"));
}

void gemini_fold(struct fold *fold, json_t *event)
{
	OWNED(json) json_t *candidates = member_take(event, "candidates");
	json_t *candidate = json_array_get(candidates, 0);
	json_t *around = member_object(fold->whole, "around");

	if (json_get_text(json_object_get(around, "promptFeedback"), "blockReason"))
		(void)json_object_del(event, "promptFeedback");
	(void)json_object_update(around, event);
	if (json_is_object(candidate) && json_get_integer(candidate, "index", 0) == 0)
		fold_candidate(fold, candidate);
}

json_t *gemini_unfold(struct fold *fold)
{
	json_t *whole = json_incref(member_object(fold->whole, "around"));
	json_t *candidate = json_object_get(fold->whole, "candidate");

	if (candidate) {
		json_put(candidate, "content",
			 json_pack("{s:s, s:O}", "role", "model", "parts", fold->parts));
		json_put(whole, "candidates", json_pack("[O]", candidate));
	}
	return whole;
}

/* ---- Writing ---- */

/* One event has it all, since Google's SDKs keep each event as a turn of the history. */
void gemini_write_events(json_t *whole, bool hide_usage, json_t *events)
{
	(void)hide_usage;
	json_push(events, json_incref(whole));
}
