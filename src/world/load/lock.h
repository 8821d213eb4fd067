/*
 * LOCK.json, which lies beside the worlds of a folder and ties each version to a digest, so that
 * "version 3" in a published result means one thing.
 */
#pragma once

#include "world/world.h"

#define LOCK_FILE "LOCK.json"

/*
 * For `run`: compares a world with the lock beside its folder. With no lock or no entry it
 * succeeds, and *locked is false. Fails with WORLD_DRIFT, or because the lock is malformed.
 */
MUST_CHECK bool lock_check_world(const struct world *world, bool *locked, struct error *err);

/*
 * Compares every world in `folder` with its lock, and with `write` brings the lock up to date.
 * Appends a line for each world to `report`. Fails with WORLD_DRIFT, and then writes nothing.
 */
MUST_CHECK bool lock_folder(const char *folder, bool write, struct buffer *report,
			    struct error *err);
