/*
 * What a task's scripts will ask the network for, as far as their text shows. It is a guess.
 *
 * Hostile:  the scripts.
 * Promises: each package is a plain name, with a plain version or none: never a URL, a path or an
 *           option. What was seen and cannot be served goes in the task's notes.
 */
#pragma once

#include "study/harbor/task.h"

/* Each is a set: a mapping whose keys count. NULL if no script uses that client. */
struct needs {
	json_t *apt;	    /* NAME or NAME=VERSION */
	json_t *pypi;	    /* NAME or NAME==VERSION */
	json_t *npm;	    /* NAME@VERSION */
	json_t *installers; /* the versions of uv that are asked of its maker; "" for the newest */
	json_t *hosts;	    /* any others that curl, wget or git is aimed at */
};

void needs_scan(struct needs *needs, const struct task *task, const char *script);

/* These give false, and add nothing, for what is no plain name and version. */
bool needs_add_apt(struct needs *needs, const char *word);
bool needs_add_pypi(struct needs *needs, const char *word);

/* Takes out the package of that name, in any version and from each index. */
void needs_remove(struct needs *needs, const char *name);

void drop_needs(struct needs *needs);
