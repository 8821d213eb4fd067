/*
 * Server-sent events, folded into the reply that the server would have sent whole.
 *
 * Hostile:  the stream.
 * Promises: time in proportion to its length, however small the deltas.
 */
#pragma once

#include "base/json.h"

struct wire;

/* What a wire format has gathered so far. */
struct fold {
	json_t *whole; /* an object */
	json_t *parts; /* a list, for its content blocks, items or calls */
	json_t *error; /* an event that reported a failure */
	bool complete, overfull;

	struct fold_text *texts;
	size_t text_count;
	json_t *text_index;
	size_t unweighed; /* values that came since those kept were last counted */
};

/* Appends `piece`, if it is a string, to a member. The member is written before `unfold`. */
void fold_join(struct fold *fold, json_t *object, const char *key, const json_t *piece);

/* Takes ownership of a new item of `list`. Returns it, or NULL if there are too many. */
json_t *fold_add(struct fold *fold, json_t *list, json_t *item);

/* Whether the body is a stream. Servers mislabel both kinds, so the content type is no guide. */
bool stream_detect(const char *body, size_t size);

/*
 * Gives the whole reply, or the event that holds an error. Fails with MODEL_BAD_REPLY or
 * MODEL_REPLY_TOO_LARGE.
 */
MUST_CHECK bool stream_read(const struct wire *wire, const char *body, size_t size, json_t **whole,
			    struct error *err);
