/*
 * How a number was typed in a user's file, where that is not how we would write it: `19.90`,
 * `+15551234567`, `1e3`. The value stays a number for arithmetic and comparison.
 *
 * A spelling belongs to one json_t, so it goes wherever that is shared, and json_deep_copy loses
 * it. Records never hold it: only text that is meant for an agent or a person does.
 */
#pragma once

#include "base/json.h"

/* Does nothing if we would write the number that way ourselves. */
void typed_keep(json_t *number, const char *spelling);

/* Keeps it even then, as a pattern for the number that will follow this one. */
void typed_keep_always(json_t *number, const char *spelling);

/* Borrowed; NULL if the value has no spelling of its own. */
const char *typed_spelling(const json_t *value);

/* Whether any number in `value` has one. */
bool typed_any(json_t *value);

/* Drops the spellings of all the numbers in `value`. */
void typed_forget(json_t *value);

/* Frees the spellings of the numbers that nothing else holds any more. */
void typed_sweep(void);

/* Like json_deep_copy, but numbers are shared, and so keep their spellings. */
json_t *typed_copy(json_t *value);

/* A number as the text that was typed. The caller owns it. */
json_t *typed_text(const json_t *number);

/*
 * Like json_add_compact, with numbers as they were typed. Where JSON has no such spelling, a
 * telephone number (a plus sign and 7 digits or more) becomes a string, and any other is respelled.
 */
void typed_add_json(struct buffer *out, const json_t *value);
