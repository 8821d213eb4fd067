/*
 * The keys `env`, `home` and `setup`, which make a jail look like someone's machine.
 *
 * Promises: `home` is a folder of the world's own tree, so it is in the digest, is searched for
 *           real credentials, and names nothing of the host's.
 */
#pragma once

#include "world/world.h"

MUST_CHECK bool workplace_check_world(struct world *world, struct error *err);

/* Whether a world or a config may give this variable a value. */
bool workplace_may_set(const char *variable);

/* Checks the placeholders of a world's or a config's `setup`, which may be NULL. */
MUST_CHECK bool workplace_check_setup(const struct world *world, const struct document *document,
				      json_t *setup, struct error *err);
