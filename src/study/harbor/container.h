/*
 * One of a task's containers: how its image is made, and what it starts with.
 *
 * Hostile:  its Dockerfile, which is only read unless the options say `build`.
 */
#pragma once

#include "study/harbor/options.h"
#include "study/harbor/task.h"

/* It owns all its members. Any but `name` may be NULL. */
struct container {
	char *name;   /* the service's */
	bool is_side; /* it is not the agent's */
	/* Paths in the task. Without them, the image is `pulled`. */
	char *context, *dockerfile;
	char *pulled;
	json_t *args, *env;	      /* mappings to texts */
	json_t *entrypoint, *command; /* lists of words */
	char *workdir, *user;
	json_t *ports;	/* a list of numbers */
	json_t *health; /* as a world's healthCheck */

	/* From `container_find_image`. */
	char *image;	    /* as a world names it */
	char *image_folder; /* NULL while it is not built */
};

void drop_container(struct container *container);

/* From "80" or "80/tcp". 0 for anything else, such as a range, UDP or a variable. */
json_t *container_read_port(const char *text);

/* Fills in what the container still lacks from the last stage. True if it makes no file. */
bool container_read_dockerfile(struct container *container, const char *text);

/* Reads its Dockerfile, names its image, and builds that if it is missing and may be built. */
MUST_CHECK bool container_find_image(struct container *container, const struct task *task,
				     const struct harbor_options *options, struct error *err);

/* Its entry point and its command, as a new list of words. */
json_t *container_words(const struct container *container);
