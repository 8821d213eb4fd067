/* The fake internet of a task's world: its side services, and the packages that it installs. */
#pragma once

#include "study/harbor/options.h"
#include "study/harbor/servers.h"

/* `files` are the world's so far, whose scripts say what is needed. It may add to them. */
MUST_CHECK bool internet_add_for_task(const struct task *task, struct tree *files, json_t *world,
				      const struct containers *containers,
				      const struct harbor_options *options, struct error *err);
