/*
 * JSON on top of jansson, without its traps.
 *
 * Hostile:  all text that is parsed, and all bytes that become strings.
 * Promises: making a string never fails, duplicate keys are refused, and nesting and the number of
 *           values are capped before anything is allocated.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* For what a workload, a model or a user sends. A record that embeds it may be larger. */
#define JSON_DEPTH_LIMIT 64
#define JSON_VALUE_LIMIT 1000000
#define JSON_RECORD_DEPTH_LIMIT ((size_t)4 * JSON_DEPTH_LIMIT)
#define JSON_RECORD_VALUE_LIMIT ((size_t)2 * JSON_VALUE_LIMIT)

static inline void drop_json(json_t **value)
{
	json_decref(*value);
}

/* Fails with TOO_LARGE where json_parse would. For a writer, whose text must be readable again. */
MUST_CHECK bool json_check_record(const char *text, size_t length, struct error *err);

/* Exact: for our own records and messages. Any value, and NUL is allowed. */
MUST_CHECK bool json_parse(const char *text, size_t length, json_t **value, struct error *err);

/* Forgiving, for models and workloads: bad UTF-8 and lone surrogates become U+FFFD. */
MUST_CHECK bool json_parse_foreign(const char *text, size_t length, json_t **value,
				   struct error *err);

/* The same with another limit than JSON_VALUE_LIMIT. */
MUST_CHECK bool json_parse_large(const char *text, size_t length, size_t max_values, json_t **value,
				 struct error *err);

/* The offset at which nesting first passes `limit`, or `length` if it never does. */
size_t json_find_too_deep(const char *text, size_t length, size_t limit);

/* An upper bound. A parsed value takes some fifty times the memory of its shortest text. */
size_t json_count_values(const char *text, size_t size);

/* A string from any bytes, with U+FFFD for NUL and for what is not UTF-8. */
NEVER_NULL json_t *json_from_bytes(const void *bytes, size_t length);
/* The same for a C string; NULL gives JSON null. */
NEVER_NULL json_t *json_from_text(const char *text);

/* A result of our own arithmetic, rounded to 15 digits: 0.1 + 0.2 is 0.3. NULL if not finite. */
json_t *json_figure(double value);

/* Sets `key` to the readable text and, if that lost anything, `keyBase64` to the exact bytes. */
void json_set_bytes(json_t *object, const char *key, const void *bytes, size_t length);
/* The reverse: appends the exact bytes. False if the member is absent or malformed. */
MUST_CHECK bool json_get_bytes(const json_t *object, const char *key, struct buffer *out);

/* A NULL `text` sets nothing. */
void json_set_text(json_t *object, const char *key, const char *text);
void json_set_integer(json_t *object, const char *key, int64_t value);
void json_set_bool(json_t *object, const char *key, bool value);
/* Takes ownership of `value`; NULL sets nothing. */
void json_put(json_t *object, const char *key, json_t *value);
void json_push(json_t *array, json_t *value);

/* These give NULL or `fallback` when `object` is NULL or the member is absent or another type. */
const char *json_get_text(const json_t *object, const char *key);
const char *json_get_text_or(const json_t *object, const char *key, const char *fallback);
int64_t json_get_integer(const json_t *object, const char *key, int64_t fallback);
bool json_get_bool(const json_t *object, const char *key, bool fallback);

bool json_list_has(const json_t *array, const char *text);

/* Lays `over` on `base`: objects merge key by key, and anything else replaces. Copies. */
void json_overlay(json_t *base, const json_t *over);

/*
 * Appends `value` on one line, or indented by two spaces. Members keep their order, and a number
 * gets the fewest digits that read back exactly.
 */
void json_add_compact(struct buffer *out, const json_t *value);
void json_add_indented(struct buffer *out, const json_t *value);
/* On one line, in printable ASCII alone: safe on a terminal. */
void json_add_ascii(struct buffer *out, const json_t *value);

/* "a string", "a list" and so on, for messages. */
const char *json_type_words(const json_t *value);
