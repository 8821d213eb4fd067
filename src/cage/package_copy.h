/*
 * Copies of installed packages, kept in the user's cache under their digest. A world names one by
 * that digest, and so needs no host path.
 *
 * Trusts:   the user's cache, for which copy was found whole and when.
 * Hostile:  the digest, which a world gives; and the files, which are hashed here and never run.
 * Promises: a process finds a copy only once it has seen that its files have the digest. As long as
 *           none has been touched, that costs one stat for each.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

#define PACKAGE_COPY_ENTRY_LIMIT 100000
#define PACKAGE_COPY_SIZE_LIMIT GIB

/* Whether the text is "sha256:" and 64 hex digits in lower case. */
bool package_copy_is_name(const char *name);

/* Makes an empty folder in the cache. Fill it, and then keep it or remove it. */
MUST_CHECK bool package_copy_draft(char **draft, struct error *err);

/* Moves the draft to its place, and gives its name. The caller owns that. */
MUST_CHECK bool package_copy_keep(const char *draft, char **name, struct error *err);

/* The copy's absolute folder, which the caller owns. Fails with PACKAGES_MISSING. */
MUST_CHECK bool package_copy_find(const char *name, char **folder, struct error *err);
