/*
 * `world import harbor`, for one task.
 *
 * Hostile:  the task.
 * Promises: without `build`, none of it is run and the network is not used. Only a folder that an
 *           earlier import made is replaced, and a world that has changed gets a new version.
 */
#pragma once

#include "study/harbor/options.h"
#include "study/harbor/task.h"

enum harbor_state {
	HARBOR_READY,
	HARBOR_LACKS_IMAGE,
	HARBOR_LACKS_PACKAGES, /* it is not locked until they are fetched */
};

/* Reads its settings, and makes `worlds`/NAME. A world that cannot be loaded or fetched stays, for
 * its user to mend. */
MUST_CHECK bool harbor_import(struct task *task, const char *worlds,
			      const struct harbor_options *options, enum harbor_state *state,
			      struct error *err);
