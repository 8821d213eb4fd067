/*
 * The reply that a stream adds up to, while its events are read.
 *
 * Promises: time in proportion to the stream's length, however small the deltas.
 */
#pragma once

#include "base/json.h"

#define FOLD_ITEMS_MAX 1024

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

/* Writes the members that were joined. */
void fold_write_texts(struct fold *fold);

void drop_fold(struct fold *fold);
