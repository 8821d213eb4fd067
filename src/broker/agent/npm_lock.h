/*
 * npm's lock file, as the plan of an installation.
 *
 * Hostile:  all of it, since a package's own lock file is copied into it.
 * Promises: a checked plan names no path on this host, and a closed one leaves npm nothing to
 *           resolve.
 */
#pragma once

#include "base/json.h"

/* The place of the first package that does not come from a registry or a URL, or NULL. */
const char *npm_lock_find_foreign(const json_t *lock);

/* Makes each dependency mean the package that the lock has for it, or drops it if it has none. */
void npm_lock_close(json_t *lock);
