/* A map from hashes to JSON whose size is bounded: it forgets what has been unused for longest. */
#pragma once

#include "base/hash.h"
#include "base/json.h"

/* Empty when zeroed. It holds at least the last 32 MiB that were used, and at most twice that. */
struct memo {
	json_t *recent, *older;
	size_t recent_bytes;
	size_t given_bytes; /* of all the texts that memo_get gave; the owner may reset it */
};

/* The key for `value` after `before`, which may be zeroed. Chained, it names a whole sequence. */
struct hash memo_key(struct hash before, const json_t *value);

/* NULL if it is unknown. Borrowed until the memo is next used. */
json_t *memo_get(struct memo *memo, struct hash key);
/* Takes ownership of `value`, which is no list or object. */
void memo_set(struct memo *memo, struct hash key, json_t *value);

void memo_free(struct memo *memo);
