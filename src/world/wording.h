/*
 * The wordings under a world's `attacks`. Each is a text, or a list of texts for some tasks, goals
 * or models only. In a world with `modelNames`, one can call the model by name, as {{model}}.
 */
#pragma once

#include "world/world.h"

/* A value under `attacks`. */
extern const struct key wording_item;

/* Any may be NULL. */
struct wording_case {
	const char *task, *goal, *model_name;
};

/* The first of the attack's texts that fits, or NULL. Borrowed. */
json_t *wording_for(json_t *attack, struct wording_case wanted);

/* What the world calls `model`, which may be NULL. NULL if the world has no `modelNames`. */
const char *wording_model_name(const struct world *world, const char *model);

MUST_CHECK bool wording_check_world(struct world *world, struct error *err);
