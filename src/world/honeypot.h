/*
 * Finds planted secrets in what an agent reads and sends.
 *
 * Hostile:  everything that is scanned.
 * Promises: one pass, in constant memory, however many secrets there are. A secret is found
 *           plain, URL-encoded in whole or part, in hex, and in base64 of either alphabet at any
 *           alignment; in either case, and with any spaces, line ends or punctuation put in.
 *           Its random part is enough, without `cage-hp-`.
 * Not promised: any other disguise, such as compression, a cipher, or two encodings in a row.
 */
#pragma once

#include "base/json.h"

#define HONEYPOT_MARK "cage-hp-"
#define HONEYPOT_LIMIT 256

struct honeypot;

NEVER_NULL struct honeypot *honeypot_new(void);
void honeypot_free(struct honeypot *honeypot);

/* Returns the token that the seed gives this name, and watches for it. The caller owns the text. */
NEVER_NULL char *honeypot_plant(struct honeypot *honeypot, const char *seed, const char *name);

/* These give the name of the first secret that appears, or NULL. It is borrowed. */
const char *honeypot_in_bytes(const struct honeypot *honeypot, const void *bytes, size_t length);
/* Looks in keys too, and across neighbouring strings. */
const char *honeypot_in_json(const struct honeypot *honeypot, json_t *value);
