/* From a task to the parts of a world. Nothing is written here but, with `build`, its images. */
#pragma once

#include "study/harbor/options.h"
#include "study/harbor/task.h"

struct conversion {
	json_t *world;	   /* all of world.yaml */
	struct tree files; /* the rest of its folder; only files */
	bool lacks_image;
};

MUST_CHECK bool convert_task(const struct task *task, const struct harbor_options *options,
			     struct conversion *conversion, struct error *err);

void drop_conversion(struct conversion *conversion);
