/*
 * Tool arguments against a subset of JSON Schema, for a world's tools and the built-in ones.
 *
 * Enforced: type, enum, const, properties, required, additionalProperties, items, anyOf, pattern,
 *           minimum, maximum, exclusiveMinimum, exclusiveMaximum, minLength, maxLength, minItems,
 *           maxItems. Passed on to the model: title, description, default, examples.
 * Hostile:  the arguments.
 * Promises: a schema with any other keyword is refused, so none is ignored in silence.
 */
#pragma once

#include "base/keys.h"
#include "world/codes.h"

/* The keywords of the subset. */
extern const struct key schema_keys[];

/* Checks a schema itself. `document` may be NULL. */
MUST_CHECK bool schema_check(const struct document *document, json_t *schema, struct error *err);

/* `args` must be a mapping. Fails with BAD_ARGUMENTS, in words that are meant for the agent. */
MUST_CHECK bool schema_validate(json_t *schema, json_t *args, struct error *err);
