/*
 * Takes the API key out of what a server sends back.
 *
 * Runs in:  the provider process.
 * Promises: the key is found however the bytes are cut into chunks, with any of its characters
 *           escaped as in JSON, a URL or HTML, and spread over the deltas of a stream. Bytes are
 *           held back only while they may be its beginning.
 *
 * This guards against an echo. A server that means to pass its own key on can always encode it.
 */
#pragma once

#include "base/buffer.h"

#define SCRUB_MARK "[redacted]"

/* A shorter key is a placeholder such as "EMPTY", and to remove it would damage every reply. */
#define SCRUB_KEY_MIN 8

struct scrub {
	const char *key; /* borrowed; may be NULL */
	struct buffer held;
	bool joined;  /* within a string that a later event may continue */
	bool escaped; /* just after a backslash */
};

/* Appends to `out` what is now known to be safe. */
void scrub_feed(struct scrub *scrub, const char *bytes, size_t length, struct buffer *out);

/* Appends the rest, and frees what was held. */
void scrub_finish(struct scrub *scrub, struct buffer *out);

/* The same for any number of keys, one of which may be part of another. */
struct scrubs {
	struct scrub *items;
	size_t count;
};

/* It borrows each key. */
struct scrubs scrubs_new(const char *const *keys, size_t count);
/* With `last`, it appends the rest too. */
void scrubs_feed(struct scrubs *scrubs, const char *bytes, size_t length, bool last,
		 struct buffer *out);
void scrubs_free(struct scrubs *scrubs);
