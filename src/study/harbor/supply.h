/*
 * The hosts of a fake internet that give a task's scripts what they ask for.
 *
 * Hostile:  the image, whose list of packages the host's apt reads from a copy.
 * Promises: nothing is downloaded here. That is left to `world fetch`.
 */
#pragma once

#include "study/harbor/needs.h"

/*
 * Adds to the mapping `hosts`, and their files to `files`. `image` is its folder, or NULL while it
 * is not built: then the lists lack what only the image can tell.
 */
MUST_CHECK bool supply_add_hosts(const struct task *task, struct needs *needs, const char *image,
				 json_t *hosts, struct tree *files, struct error *err);

/* Such as "3.13", or NULL if the image has no Python. The caller owns it. */
char *supply_python_version(const char *image);
