/*
 * Counting the values of a reply. A parsed value takes a hundred times the memory of its shortest
 * text, so the size of a body does not bound its cost.
 *
 * Hostile:  the reply.
 * Promises: `,`, `[` and `{` count inside strings too, since arguments are parsed in their turn.
 */
#pragma once

#include "base/json.h"

#define REPLY_CALLS_MAX 256
#define REPLY_VALUES_MAX 500000
/* Most of a stream is the wrapping of its deltas, which is not kept. */
#define STREAM_VALUES_MAX 4000000

size_t values_in_text(const char *text, size_t size);
/* At most what values_in_text gives for the value, written without escapes. Accepts NULL. */
size_t values_in_json(json_t *value);

/* Fails with MODEL_REPLY_TOO_LARGE past REPLY_VALUES_MAX. */
MUST_CHECK bool values_check(size_t count, struct error *err);
/* Likewise past REPLY_CALLS_MAX. */
MUST_CHECK bool values_check_calls(size_t count, struct error *err);
