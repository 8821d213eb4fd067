/* The `guards` of a run config, as its author wrote them. */
#pragma once

#include "world/condition/guard.h"

/* One item of the list. */
extern const struct key guard_item;

/*
 * Checks the conditions of the guards in `config`, which has passed `keys_check`, and adds to
 * `patterns`. `world` is NULL while it is not known, and `document` may be too.
 */
MUST_CHECK bool guards_check(const struct world *world, const struct document *document,
			     const json_t *config, struct patterns *patterns, struct error *err);
