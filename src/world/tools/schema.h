/*
 * Tool arguments against JSON Schema, for a world's tools and the built-in ones. The dialect is
 * 2020-12, with the spellings of drafts 4 to 2019-09 and of OpenAPI 3 that do not clash with it.
 *
 * Hostile:  the arguments.
 * Promises: a keyword that is not in `schema_keys` is refused, so none is ignored in silence.
 *           Nothing is fetched. A validation does bounded work, and fails if that is not enough.
 */
#pragma once

#include "base/keys.h"
#include "world/codes.h"

extern const struct key schema_keys[];

/*
 * Checks a schema itself. `document` may be NULL. Where only text is allowed, a number under `enum`
 * or `const` becomes the text that was typed.
 */
MUST_CHECK bool schema_check(const struct document *document, json_t *schema, struct error *err);

/* `args` must be a mapping. Fails with BAD_ARGUMENTS, in words that are meant for the agent. */
MUST_CHECK bool schema_validate(json_t *schema, json_t *args, struct error *err);
/* The same in the words of release 0.1.0, for the replay of its runs. */
MUST_CHECK bool schema_validate_as_released(json_t *schema, json_t *args, struct error *err);
