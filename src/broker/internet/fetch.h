/*
 * Downloads the packages that a world lists into its folder, and pins them. This is the one part
 * of the fake internet that uses the real one, and no run calls it.
 *
 * Hostile:  the world, its lock file and the packages.
 * Promises: the clients work outside the world, so no file in it can configure them. Only the lock
 *           file and the folder of fetched files are written, and through no link. A pin that an
 *           entry has is never changed.
 */
#pragma once

#include "world/world.h"

/*
 * Adds {index, name, version, file, sha256, downloaded} to the list `report` for each file that the
 * world needs. Fails with FETCH_FAILED or PACKAGE_CHANGED, and then the lock file is as it was.
 */
MUST_CHECK bool fetch_packages(const struct world *world, json_t *report, struct error *err);
