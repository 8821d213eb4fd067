/*
 * JSON as models botch it: with Python's quotes and words, bare keys, line breaks or unknown
 * escapes in a text, or no end.
 *
 * Hostile:  the text.
 * Promises: time is linear.
 */
#pragma once

#include "base/json.h"

/* The value that the whole text spells, which the caller owns; or NULL. */
json_t *loose_json_parse(const char *text, size_t length);

/* Each member that can be read, of the first object in the text. The caller owns the mapping. */
NEVER_NULL json_t *loose_json_members(const char *text, size_t length);
