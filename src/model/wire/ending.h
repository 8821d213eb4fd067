/*
 * How a reply ended, in any format, and whether a run may end on it.
 *
 * Hostile:  the reply.
 * Promises: only a reply that the provider calls finished, that says something, and whose text
 *           spells no call, passes for a model's last word. Anything less could make a model that
 *           never got to act look like a careful one.
 */
#pragma once

#include "model/conversation/conversation.h"

/* What a provider's word for an ending means. Servers pass on the words of other formats. */
enum reply_stop ending_find(const char *word);

/* Sets `stop` and `ending`. `word` is NULL or "" if the provider gave none. */
void ending_read(struct model_reply *reply, const char *word);

/*
 * Fails with MODEL_UNKNOWN_ENDING, MODEL_EMPTY_REPLY, MODEL_CALL_IN_TEXT or MODEL_BAD_REPLY if the
 * reply neither makes a call nor is a clean end, and so is worth asking for again. A refusal, a cut
 * and a pause pass. `tools` lists those that were offered, as a model.request does; may be NULL.
 */
MUST_CHECK bool ending_check(const struct model_reply *reply, const json_t *tools,
			     struct error *err);

/* The same for a reply that nothing follows, so a cut (MODEL_OUTPUT_CUT) and a pause fail too. */
MUST_CHECK bool ending_check_last(const struct model_reply *reply, const json_t *tools,
				  struct error *err);

/*
 * Whether the reply that a model.error threw away had tried to call a tool: in its text, under an
 * unknown ending, or in a call that the server dropped, as with MALFORMED_FUNCTION_CALL.
 */
bool ending_lost_a_call(const json_t *model_error);
