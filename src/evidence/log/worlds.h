/*
 * The copy of each world that was run, kept once in the runs folder under its digest.
 *
 * Runs in:  the broker, to keep one; replay and verification, to read one.
 * Hostile:  the stored copy.
 * Promises: a copy is whole or absent, with any number of brokers at once. It is one plain file,
 *           yet loads as tree_load would give it, with executable bits and links. Like the digest
 *           and like git, it does not keep empty folders.
 */
#pragma once

#include "base/tree.h"
#include "evidence/codes.h"

/* `digest` is tree_digest of the sorted `tree`, in hex. Costs one stat when the copy is there
 * already. */
MUST_CHECK bool worlds_keep(const char *runs_dir, const struct tree *tree, const char *digest,
			    struct error *err);

/* Fills the empty `tree`. Fails with BAD_STORED_WORLD if the copy is absent or has another digest.
 */
MUST_CHECK bool worlds_load(const char *runs_dir, const char *digest, struct tree *tree,
			    struct error *err);

/* The same check, streaming. */
MUST_CHECK bool worlds_check(const char *runs_dir, const char *digest, struct error *err);

/* Where the copy is. The caller owns the path. */
NEVER_NULL char *worlds_path(const char *runs_dir, const char *digest);
