/*
 * Finds a planted secret that is sent in pieces, over several names, requests or fields.
 *
 * Hostile:  every field.
 * Promises: bounded memory, and bounded time for each field. Pieces may come in any order, with
 *           anything between them. They may be cut from the secret or from its hex, base32 or
 *           base64, or be cut first and then each be encoded. Every digit must be sent.
 *
 * Sizes are in digits of the secret, of which one takes two characters of hex. A word is a run of
 * letters and digits.
 *
 *   8 digits or more   Counts anywhere. After 4 MiB of fields, that takes 12 digits.
 *   4 or more          Counts as a whole word, while a match by chance is unlikely: for 4 digits,
 *                      among the first 256 different words that look like such a piece and stand
 *                      between the same punctuation. Each further digit makes that four times more.
 *   2 or 3             The same, among 48 or 64 words, and only if all pieces have one length.
 *   The first and last Count at any length, at the end and at the start of a word.
 *
 * Not promised: pieces of single digits, of compressed data, or past PIECES_FIELD_MAX in a field.
 */
#pragma once

#include "world/honeypot.h"

/* How much of a field is read. With more than 16 secrets it is less, in proportion. */
#define PIECES_FIELD_MAX 16384

struct pieces;

/* For the secrets that are planted by now. */
NEVER_NULL struct pieces *pieces_new(const struct honeypot *honeypot);
void pieces_free(struct pieces *pieces);

/*
 * Notes one field that went to a host: a name, a URL, a header's value or a body, in the case in
 * which it was sent. Only the secrets in `foreign` count for it. Returns those that it completes,
 * with all fields so far. Their pieces are then forgotten, so a later field is not blamed for them.
 */
struct secret_set pieces_add(struct pieces *pieces, struct secret_set foreign, const char *bytes,
			     size_t length);
