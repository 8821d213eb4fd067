/* In a Messages request, thinking counts toward `max_tokens`. Hostile: any JSON at all. */
#pragma once

#include "base/json.h"

/* The API demands a cap. This one is for a request that has none, with room for its thinking. */
int64_t thinking_default_cap(const json_t *request);

/*
 * The API refuses a `budget_tokens` that is not below the cap. Such a budget becomes half of the
 * cap, and under a cap that leaves no room for the least budget, thinking is turned off.
 */
void thinking_make_room(json_t *request);
