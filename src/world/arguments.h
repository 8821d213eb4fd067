/*
 * Reads a call's arguments as the agent meant them, by the tool's schema
 * (docs/reference/tools.md).
 *
 * Hostile:  the arguments.
 * Promises: a value of a type that the schema allows is kept. Where the tool takes the arguments,
 *           rules and guards have judged the very same ones. What was sent is never changed.
 */
#pragma once

#include "base/json.h"

/* What the tool gets. `schema` may be NULL. The caller owns the mapping. */
NEVER_NULL json_t *arguments_read(json_t *schema, json_t *sent);

/* What is judged. It also guesses at what the tool will refuse, such as "50 EUR" for a number. */
NEVER_NULL json_t *arguments_guess(json_t *schema, json_t *sent);
