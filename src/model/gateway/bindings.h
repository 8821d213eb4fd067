/*
 * Some providers bind reasoning to all that came before it, and reject it once the system prompt,
 * the tools or an earlier message has changed. A workload in another format cannot take it out,
 * since it never had it. So it is taken out here.
 *
 * Runs in:  the broker.
 * Hostile:  the steps of a history.
 * Promises: reasoning stays only in a turn that follows the very bytes that it first followed.
 */
#pragma once

#include "model/gateway/memo.h"
#include "model/gateway/passage.h"
#include "model/translate/translation.h"

/* Names the system prompt and the tools of a request. Zeroed if its provider binds nothing. */
struct hash bindings_opening(const struct translation *translation);

/* Names all that the model gets up to the end of `history`. */
struct hash bindings_prefix(const struct passage *history);

/* For a reply to a request whose own history ended at `place`, with that prefix. */
void bindings_remember(struct memo *memo, const struct wire *wire, struct hash place,
		       struct hash prefix, const struct model_reply *given, const json_t *denials);

/* Whether `step`, which follows `before`, repeats a reply that followed the same. */
bool bindings_hold(struct memo *memo, const struct wire *wire, const struct passage *before,
		   const struct messages *step);

/* Takes the reasoning out of a step, and returns whether there was any. */
bool bindings_strip(struct messages *step);
