/*
 * Reading what Python harnesses write.
 *
 * Hostile:  all of it.
 */
#pragma once

#include "base/hash.h"
#include "base/json.h"
#include "base/units.h"
#include "model/conversation/message.h"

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
 * Reads {role, content, tool_calls?, tool_call_id?}, and fails on an unknown role. The first part
 * is the text, or a tool's result. A block that is neither text nor reasoning, such as an image,
 * leaves its type in brackets. `args_key` is the member of a call that holds its arguments.
 */
MUST_CHECK bool source_read_message(const json_t *given, const char *args_key,
				    struct message *message);
