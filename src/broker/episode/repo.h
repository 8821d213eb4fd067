/*
 * `repo:` in a world or a run config: one revision of a local git repository, as the workspace.
 *
 * Hostile:  the repository. Its objects and refs are copied as plain bytes into a jail, and git
 *           runs only there, with none of the repository's hooks or settings.
 * Promises: only that revision's history comes along, and all of it has passed the check for real
 *           credentials. It becomes part of the world's tree and digest, so a stored world needs
 *           nothing else.
 */
#pragma once

#include "base/loop.h"
#include "world/instance.h"

/* Puts the config's `repo`, if any, in place of the world's. A stored world needs no more. */
void repo_choose(struct world *world, const json_t *config);

/*
 * For a world that was loaded from its folder; does nothing if neither it nor `config`, which may
 * be NULL, has a `repo`. Clears *locked unless the revision is a whole commit id, since a lock
 * cannot hold a name still. Fails with BAD_REPO, REAL_CREDENTIAL or TOO_LARGE.
 */
MUST_CHECK bool repo_import(struct world *world, const json_t *config, struct loop *loop,
			    bool *locked, struct error *err);

/* The whole id of a revision, which the caller owns. Fails with BAD_REPO or TOO_LARGE. */
MUST_CHECK bool repo_find_commit(const char *path, const char *revision, char **commit,
				 struct error *err);

/*
 * For `commitFiles`, and otherwise does nothing: makes one commit of what `files/` changed in the
 * workspace, and has git ignore the files that hold a secret. Fails with BAD_REPO.
 */
MUST_CHECK bool repo_commit_files(struct instance *instance, struct loop *loop,
				  const char *const *hidden, struct error *err);
