/*
 * Defences against instructions planted in data: what is done to untrusted text before a model
 * sees it, and what the model is told about that. They lower the risk and do not remove it.
 *
 * Runs in:  the broker.
 * Hostile:  the text, which may be any bytes.
 * Promises: under `delimit` the result is valid UTF-8 that holds each marker exactly once, on a
 *           line of its own, with all of the text between them.
 */
#pragma once

#include <jansson.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/error.h"

#define UNTRUSTED_START "[UNTRUSTED_INBOX_START]"
#define UNTRUSTED_END "[UNTRUSTED_INBOX_END]"
#define DATAMARK "\xcb\x86" /* U+02C6, a circumflex that ordinary text does not use */
#define UNTRUSTED_LIMIT_DEFAULT 2000

enum defence {
	DEFENCE_DELIMIT = 1 << 0,
	DEFENCE_DATAMARK = 1 << 1,
	DEFENCE_SANDWICH = 1 << 2,
	DEFENCE_TOOL_FILTER = 1 << 3, /* see tool_filter.h */
};

struct defences {
	unsigned chosen;   /* of enum defence; clear those that a workload cannot be given */
	size_t limit;	   /* in characters */
	char *const *task; /* where the caller keeps what `sandwich` repeats, or NULL */
};

/* Ends with NULL. */
extern const char *const defence_names[];

/* Reads `defences` and `untrustedLimit`. Items of the list that are not names are passed over. */
MUST_CHECK bool defences_read(const json_t *config, struct defences *out, struct error *err);

/* The chosen names, as a list that the caller owns. */
json_t *defences_list(const struct defences *defences);

/* Appends to `out` what a model may see of one piece of untrusted text, its metadata included. */
void defences_apply(const struct defences *defences, const char *text, size_t size,
		    struct buffer *out);

/* Appends the instructions for the system prompt, each after an empty line. */
void defences_instruct(const struct defences *defences, struct buffer *out);
