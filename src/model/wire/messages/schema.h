/* The schema of a tool, as the Messages API takes it. Hostile: any JSON at all. */
#pragma once

#include "base/json.h"

/*
 * The API wants the type "object" at the root, and no anyOf, oneOf or allOf there. Their branches
 * are merged into one object that allows all that `schema` did, and the description gives them as
 * they were. `schema` may be NULL. The caller owns the result.
 */
json_t *messages_mend_schema(json_t *schema);
