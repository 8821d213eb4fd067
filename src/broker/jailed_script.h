/*
 * One shell script of our own, in a jail that lasts only as long as it does. This is how the broker
 * uses git: a repository is code, and is never opened on the host.
 *
 * Hostile:  the files that it works on, and so all that it prints and leaves.
 */
#pragma once

#include "cage/jail.h"

#define JAILED_SCRIPT_TIME_LIMIT_MS 300000

/* All borrowed. Only `script` and `workspace` are required. */
struct jailed_script {
	const char *script;
	const char *const *args; /* its $1 and so on; ends with NULL */
	const struct tree *workspace;
	const char *image;
	const char *const *hidden;

	/* Gets standard output as it comes. */
	void (*on_output)(void *context, const char *bytes, size_t size);
	void *context;
	struct tree *left; /* an empty tree, which gets the workspace that the script leaves */
	const struct jail_mount *mount;
};

/* Unless the script exits 0, fails with PROGRAM_FAILED and the first line of its errors. */
MUST_CHECK bool jailed_script_run(struct loop *loop, const struct jailed_script *jailed_script,
				  struct error *err);
