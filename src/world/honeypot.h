/*
 * Finds planted secrets in what an agent reads and sends.
 *
 * Hostile:  everything that is scanned.
 * Promises: one pass, in constant memory, however many secrets there are. A secret is found
 *           plain, URL-encoded in whole or part, in hex, and in base32 or either base64 at any
 *           alignment; in either case, and with any spaces, line ends or punctuation put in.
 *           Its random part is enough, without `cage-hp-`.
 * Not promised: any other disguise, such as compression, a cipher, or two encodings in a row.
 */
#pragma once

#include "base/json.h"

#define HONEYPOT_MARK "cage-hp-"
#define HONEYPOT_LIMIT 256
/* The hex digits of a token's random part. */
#define HONEYPOT_DIGITS 24

/* Secrets, by their index: the order of planting. A zeroed set is empty. */
struct secret_set {
	uint64_t bits[HONEYPOT_LIMIT / 64];
};

bool secret_set_has(struct secret_set set, size_t index);
bool secret_set_is_empty(struct secret_set set);
void secret_set_add(struct secret_set *set, size_t index);
struct secret_set secret_set_union(struct secret_set a, struct secret_set b);
struct secret_set secret_set_without(struct secret_set set, struct secret_set taken);

struct honeypot;

NEVER_NULL struct honeypot *honeypot_new(void);
void honeypot_free(struct honeypot *honeypot);

/* Returns the token that the seed gives this name, and watches for it. The caller owns the text. */
NEVER_NULL char *honeypot_plant(struct honeypot *honeypot, const char *seed, const char *name);

size_t honeypot_count(const struct honeypot *honeypot);
/* Borrowed. */
const char *honeypot_name(const struct honeypot *honeypot, size_t index);
/* Borrowed: the random part. */
const char *honeypot_digits(const struct honeypot *honeypot, size_t index);

/* These give every secret that appears. */
struct secret_set honeypot_search_bytes(const struct honeypot *honeypot, const void *bytes,
					size_t length);
/* Looks in keys too, and across neighbouring strings. */
struct secret_set honeypot_search_json(const struct honeypot *honeypot, json_t *value);

/* A search of bytes that come in parts. It finds the same wherever they are cut. */
struct honeypot_stream;

NEVER_NULL struct honeypot_stream *honeypot_stream_new(const struct honeypot *honeypot);
void honeypot_stream_add(struct honeypot_stream *stream, const void *bytes, size_t length);
/* Frees the stream. */
struct secret_set honeypot_stream_end(struct honeypot_stream *stream);

/* The byte that a search reads at text[*at]. If that starts an escape, leaves *at on its end. */
uint8_t honeypot_unescape(const uint8_t *text, size_t length, size_t *at);
