/* What the loader refuses in a world's rules and checks. */
#pragma once

#include "world/world.h"

/* The keys of one entry under `rules`. */
extern const struct key rule_keys[];

/* Checks the rules, and the checks of the world, its tasks, goals and side tasks. */
MUST_CHECK bool rules_check_world(struct world *world, struct error *err);
