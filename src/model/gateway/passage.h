/*
 * A history, or a part of one, as the model gets it: the bytes to send, and the same for the log.
 *
 * Promises: the entries are read from the very items that the bytes spell.
 */
#pragma once

#include "base/hash.h"
#include "model/wire/wire.h"

/* Empty when zeroed. */
struct passage {
	struct buffer text;
	json_t *entries, *tools; /* as in a model.request */
	struct buffer keys;	 /* the memo_key of each entry */
	size_t values;		 /* as the allow-list counts them */
	/* Lists that a translation puts elsewhere in the request, or in its record; may be NULL. */
	json_t *system, *declared, *dropped;

	/* These cover the whole history up to its end. */
	struct sha256_ctx sent;
	size_t item_count;
	struct hash place;   /* names what the workload said, without its opaque members */
	struct hash opening; /* see bindings.h */
	struct hash prompt;  /* names the texts that went into `system` */
	bool has_begun;	     /* a message that is not the system's has come */
	bool has_side_task;
};

/* The start of a request. The history comes first, so that its hash can be carried on. */
struct passage passage_open(const struct wire *wire);

/* An empty passage, to follow `before`. */
struct passage passage_after(const struct passage *before);

/* Appends an item that the wire has written, and gives the hash of its text. */
struct hash passage_add_item(struct passage *passage, json_t *item);

/* Appends a passage that was made to follow one with the same content as `whole`. */
void passage_add(struct passage *whole, const struct passage *next);

/*
 * Puts a passage that was made to follow passage_open's at the start of `whole`. `last` keeps the
 * text and its hash between calls, so that only what is new in the next is hashed.
 */
void passage_put_first(struct passage *whole, const struct wire *wire, const struct passage *first,
		       struct passage *last);

void passage_free(struct passage *passage);

static inline void drop_passage(struct passage *passage)
{
	passage_free(passage);
}
