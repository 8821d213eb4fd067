/*
 * TOML 1.0, as jansson values. Debian 12 has no C library for it.
 *
 * Hostile:  the text.
 * Promises: it takes and refuses what Python's tomllib does, within the limits of a document, but
 *           for a NUL in a text and a number past 64 bits, which it refuses. JSON has no dates,
 *           times, inf or nan, so those become the text that was typed.
 */
#pragma once

#include "base/json.h"

#define TOML_SIZE_LIMIT ((size_t)1024 * 1024)

/* Fails with BAD_TOML or TOO_LARGE, and gives `path` and the line. */
MUST_CHECK bool toml_parse(const char *path, const char *text, size_t length, json_t **root,
			   struct error *err);

/* For toml.c: a number, a boolean, a date or a time. Moves `*at` past it. NULL if there is none. */
json_t *toml_read_word(const char **at);
