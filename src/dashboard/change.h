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
 * {before, after} for entry `index` of the workspace event `seq`. A side is null where there is no
 * file, {size, text, cut}, {size, binary: true}, or {unknown: why}.
 */
MUST_CHECK bool change_describe(const char *run_dir, uint64_t seq, size_t index, json_t **sides,
				struct error *err);
