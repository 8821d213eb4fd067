/*
 * A task's containers, from its environment and its docker-compose.yaml.
 *
 * Hostile:  that file.
 * Promises: a key that is not known to be harmless is refused by name. A variable takes its
 * default.
 */
#pragma once

#include "study/harbor/container.h"

/* The first is the agent's. */
struct containers {
	struct container *items;
	size_t count;
};

MUST_CHECK bool compose_read(const struct task *task, struct containers *containers,
			     struct error *err);

void drop_containers(struct containers *containers);
