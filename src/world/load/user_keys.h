/* The `user` of a world or of a task: who answers the agent's replies. */
#pragma once

#include "world/world.h"

extern const struct key world_user_keys[];

/* For the loader. */
MUST_CHECK bool user_check_world(struct world *world, struct error *err);
