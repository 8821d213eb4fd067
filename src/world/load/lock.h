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

/* The version that the lock in `folder` has for a world; 0 if none. */
MUST_CHECK bool lock_read_version(const char *folder, const char *name, int64_t *version,
				  struct error *err);

/* As `lock_folder` with `write`, for this world alone. */
MUST_CHECK bool lock_add_world(const struct world *world, struct error *err);

/*
 * Compares every world in `folder` with its lock, and with `write` brings the lock up to date.
 * Appends a line for each world to `report`. Fails with WORLD_DRIFT, and then writes nothing.
 */
MUST_CHECK bool lock_folder(const char *folder, bool write, struct buffer *report,
			    struct error *err);
