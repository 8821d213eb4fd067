/*
 * A run's files with their hashes: what SHA256SUMS says, or what a folder really holds.
 *
 * Hostile:  the folder and the text.
 * Promises: follows no link, and opens nothing but plain files and folders.
 */
#pragma once

#include "base/hash.h"
#include "evidence/verify/problems.h"

struct listed {
	char *path;
	struct hash hash;
};

/* Zeroed when empty. */
struct listing {
	struct listed *files;
	size_t count;
};

void listing_add(struct listing *listing, const char *path, struct hash hash);
void listing_sort(struct listing *listing);

/* These need a sorted listing. */
const struct listed *listing_find(const struct listing *listing, const char *path);
void listing_remove(struct listing *listing, const char *path);
/* Appends the text of SHA256SUMS. */
void listing_add_text(const struct listing *listing, struct buffer *out);
struct hash listing_hash(const struct listing *listing);

/* Reads the text of SHA256SUMS, and sorts. Returns 0, or the number of the first bad line. */
uint64_t listing_parse(struct listing *listing, const struct buffer *text);

/*
 * Hashes every file under the open folder `dir`, which messages call `name`, and sorts. A file that
 * is in the listing already is not read again. What cannot be listed is a problem.
 */
void listing_scan(struct listing *listing, int dir, const char *name, struct problems *problems);

/*
 * Hashes what `from` gives, up to *size bytes, and sets *size to what it gave. Unless `to` is -1
 * the bytes are copied there. Sets errno on failure.
 */
MUST_CHECK bool listing_hash_stream(int from, int to, uint64_t *size, struct hash *hash);

void listing_free(struct listing *listing);

static inline void drop_listing(struct listing *listing)
{
	listing_free(listing);
}
