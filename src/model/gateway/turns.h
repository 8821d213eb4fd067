/*
 * The model's turns as its provider wrote them, with their signatures and reasoning. A workload in
 * another format has no place for those, so they stay here, and go back from here.
 *
 * Runs in:  the broker.
 * Hostile:  the replies, and the steps of a history.
 * Promises: what goes back has passed the allow-list, and none of it came from the workload. The
 *           text and the calls of a turn are always the workload's, as it now tells them.
 */
#pragma once

#include "model/gateway/memo.h"
#include "model/wire/wire.h"

/* The caller owns each. */
json_t *turns_write(const struct wire *wire, const struct messages *messages);
struct messages turns_read(const struct wire *wire, const json_t *items);

/* The reply as a turn of a history. The workload never sends it, so it meets the allow-list here.
 */
struct messages turn_of_reply(const struct wire *wire, const struct model_reply *reply);

/*
 * Keeps `value` for the reply that the workload gets after the history that `place` names, less the
 * calls in `denials`. A reply is known by the id of its first call, or else by its text and place.
 */
void turn_note(struct memo *memo, const struct wire *wire, struct hash place,
	       const struct model_reply *given, const json_t *denials, const json_t *value);
/* That value, owned by the caller, if `step` repeats the reply. Otherwise NULL. */
json_t *turn_recall(struct memo *memo, const struct wire *wire, struct hash place,
		    const struct messages *step);

/* As parts_remove_if, and then removes each message that has no parts. */
void turn_remove_parts(struct messages *turn, bool (*unwanted)(const struct part *, const void *),
		       const void *context);

/* Keeps the reply itself, as turn_note does. */
void turns_remember(struct memo *memo, const struct wire *wire, struct hash place,
		    const struct model_reply *given, const json_t *denials);

/*
 * Puts the provider's own form of its turn into a step in `wire`. Returns whether the step now has
 * the `reasoning` that the workload claims for it.
 */
bool turns_restore(struct memo *memo, const struct wire *wire, struct hash place,
		   const struct buffer *reasoning, struct messages *step);
