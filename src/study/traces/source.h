/*
 * Reading what Python harnesses write.
 *
 * Hostile:  all of it.
 */
#pragma once

#include "base/hash.h"
#include "base/json.h"
#include "base/units.h"

/* Of one JSON text: a file, or a member of an archive. */
#define SOURCE_SIZE_MAX (128 * MIB)
#define SOURCE_VALUES_MAX 8000000

/* Parses and may change `text`. NaN and the infinities become null, and a huge integer a real. */
MUST_CHECK bool source_parse(struct buffer *text, json_t **value, struct error *err);

/* The `source` member of run.start, for a file with this digest. It names no folder. */
json_t *source_describe(const char *harness, const char *path, struct hash digest);

/* Gives `source` the key by which a second import knows the trace. Takes ownership of `identity`.
 */
void source_set_key(json_t *source, json_t *identity);

/*
 * Appends a message's content, which is text, null or a list of blocks. A block that is neither
 * text nor reasoning, such as an image, leaves its type in brackets.
 */
void source_add_content(const json_t *content, struct buffer *text, struct buffer *reasoning);
