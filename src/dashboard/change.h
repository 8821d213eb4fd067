/*
 * Both sides of a change to the workspace. The earlier side is not stored in a run: it is made
 * again from the stored world and the run's seed.
 *
 * Runs in:  a child of the server, since a world may be large.
 * Hostile:  the log, with the paths in it.
 * Promises: reads no file outside the run's folder but its world, and follows no link within it.
 */
#pragma once

#include "base/json.h"

/*
 * {before, after, same} for entry `index` of the workspace event `seq`. A side is null where there
 * is nothing to read, {size, text, cut}, {size, binary: true}, or {unknown: why}. `was` has the
 * earlier kind and mode. With `differing`, the texts are longer, and lack the first `skipped`
 * lines, which they share.
 */
MUST_CHECK bool change_describe(const char *run_dir, uint64_t seq, size_t index, bool differing,
				json_t **sides, struct error *err);

/* The stored list of what a guest's root changed. Fails with NOT_FOUND. */
MUST_CHECK bool change_list_system(const char *run_dir, json_t **list, struct error *err);
