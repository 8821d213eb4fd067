/*
 * The workspace that a recorded run began with. A run stores only what changed, so this is made
 * again from its stored world and its seed.
 *
 * Hostile:  the run's log and the stored world.
 * Promises: changes nothing, and runs nothing.
 */
#pragma once

#include "base/json.h"
#include "base/tree.h"

/* Fills the empty `workspace`, sorted. */
MUST_CHECK bool origin_workspace(const char *run_dir, struct tree *workspace, struct error *err);

/* A stored world's world.yaml, which the caller owns; NULL if it cannot be read. */
json_t *origin_world(const char *runs_dir, const char *digest);

/* The tags that a stored world's rules can raise; none if it cannot be read. The caller owns it. */
json_t *origin_rule_tags(const char *runs_dir, const char *digest);
