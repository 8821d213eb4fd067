/*
 * A host's `git`: its repositories, and what each starts with.
 *
 * Hostile: the name that a request asks for.
 */
#pragma once

#include "world/instance.h"

#define REPOSITORY_WORKSPACE "workspace"

MUST_CHECK bool repositories_check(const struct world *world, const struct document *document,
				   json_t *definition, struct error *err);

/* Of the repository `name`, given without .git: its start, "" if it is empty, or NULL if none. */
const char *repositories_find(const json_t *definition, const char *name);

/* Adds, under the folder `to`, either the files of a start or the .git that it has. */
void repositories_add_start(struct tree *tree, const char *to, const struct instance *instance,
			    const char *start);
