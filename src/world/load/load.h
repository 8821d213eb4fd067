/*
 * Reads a world's folder, and checks it.
 *
 * Runs in:  the broker.
 * Trusts:   nothing in the folder to be well formed. No link is followed and nothing is executed.
 * Promises: the digest covers exactly the bytes that a run uses, and is the same after a git
 *           clone. A world that loads has no unknown key, placeholder, operator or program.
 */
#pragma once

#include "world/world.h"

/* The keys of world.yaml. */
extern const struct key world_keys[];

/*
 * `name` is a folder, its world.yaml, or a shipped world. Refuses real-looking credentials.
 * A zeroed world may be freed, and so must one that failed to load.
 */
MUST_CHECK bool world_load(struct world *world, const char *name, struct error *err);

/* For a stored copy, which messages call `label`. Takes the sorted tree, and leaves it empty. */
MUST_CHECK bool world_load_tree(struct world *world, struct tree *tree, const char *label,
				struct error *err);

/* Whether the folder has a world.yaml, or one of its other names. */
bool world_is_folder(const char *folder);
