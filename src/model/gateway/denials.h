/*
 * What the model said and the workload never got, to put it back into later requests: denied calls
 * with their denials, and whole turns in which every call was denied.
 *
 * Runs in:  the broker.
 * Hostile:  the steps of a history.
 * Promises: it goes back only where the workload repeats the reply that it got in their place. That
 *           is known by the id of its first call, or else by its text and all that came before it.
 */
#pragma once

#include "model/gateway/memo.h"
#include "model/wire/wire.h"

/* Appends a reply in which every call is denied, and the denials as failed results. */
void denials_add_turn(const struct wire *wire, const struct model_reply *reply,
		      const json_t *denials, struct messages *out);

/*
 * After the history that `place` names, the workload gets `given`. It does not get the `turns`
 * before that, nor the calls in `denials`, which maps their ids to the texts.
 */
void denials_remember(struct memo *memo, const struct wire *wire, struct hash place,
		      const struct model_reply *given, const struct messages *turns,
		      const json_t *denials);

/* Puts back what belongs in or before a step that follows `place`. */
void denials_restore(struct memo *memo, const struct wire *wire, struct hash place,
		     struct messages *step);
