#include "model/wire/messages/thinking.h"

#include "model/wire/members.h"

#define ANSWER_TOKENS 8192
#define ADAPTIVE_TOKENS 32000 /* for thinking that has no budget, and the answer */
#define BUDGET_LEAST 1024
#define BUDGET_MOST 1000000

int64_t thinking_default_cap(const json_t *request)
{
	const json_t *thinking = json_object_get(request, "thinking");
	int64_t budget = json_get_integer(thinking, "budget_tokens", 0);

	if (!json_is_object(thinking) || has_type(thinking, "disabled"))
		return ANSWER_TOKENS;
	return budget > 0 && budget <= BUDGET_MOST ? budget + ANSWER_TOKENS : ADAPTIVE_TOKENS;
}

/* The API refuses to clear thinking that is off. */
static void turn_off(json_t *request)
{
	json_t *management = member_unshare(request, "context_management");
	OWNED(json) json_t *edits = member_take(management, "edits");

	json_put(request, "thinking", json_pack("{s:s}", "type", "disabled"));
	for (size_t i = 0; i < json_array_size(edits); i++) {
		json_t *edit = json_array_get(edits, i);

		if (!string_starts(json_get_text_or(edit, "type", ""), "clear_thinking"))
			json_push(member_list(management, "edits"), json_incref(edit));
	}
	if (json_object_size(management) == 0)
		(void)json_object_del(request, "context_management");
}

void thinking_make_room(json_t *request)
{
	int64_t cap = json_get_integer(request, "max_tokens", 0);

	if (cap <= 0 ||
	    json_get_integer(json_object_get(request, "thinking"), "budget_tokens", 0) < cap)
		return;
	if (cap <= BUDGET_LEAST)
		turn_off(request);
	else
		json_set_integer(member_unshare(request, "thinking"), "budget_tokens",
				 cap / 2 > BUDGET_LEAST ? cap / 2 : BUDGET_LEAST);
}
