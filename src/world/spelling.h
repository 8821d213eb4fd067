/*
 * Numbers, true and false, written as text.
 *
 * Hostile:  every value.
 * Promises: two texts are never equal for spelling the same number.
 */
#pragma once

#include "base/json.h"

/*
 * The number that a value is or spells, which the caller owns; or NULL. A text may have spaces
 * around it, a plus sign, and its digits in threes, as in "50,000". "007" spells none.
 */
json_t *spelling_number(json_t *value);

/* The same for a text that has one number among other words, such as "$50" or "50 EUR". */
json_t *spelling_number_within(json_t *value);

/* Whether the value is a text that has only this word, in any case. */
bool spelling_is(const json_t *value, const char *word);

/* Like `value_equal`, but at any depth a number, true or false equals a text that spells it. */
bool spelling_equal(json_t *a, json_t *b);
bool spelling_is_among(json_t *value, json_t *list);
