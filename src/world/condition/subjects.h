/*
 * What the subjects of a world's conditions can ever be, each as a JSON Schema for `shape_at`.
 *
 * Trusts:   the world, which has loaded.
 * Promises: it errs on the wide side.
 */
#pragma once

#include "world/world.h"

/* A mapping from `tags`, `outcome`, `ok` and the like to their schemas. The caller owns it. */
NEVER_NULL json_t *subjects_describe(const struct world *world);

/* The first state, and all that the declared tools can make of it. The caller owns the schema. */
NEVER_NULL json_t *subjects_describe_state(const struct world *world);
