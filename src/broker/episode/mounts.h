/* Read-only mounts that lie inside the workspace, as node_modules does. */
#pragma once

#include "broker/episode/plan.h"

/*
 * Adds the folders above each to the workspace. Fails with BAD_MOUNT if the world has anything
 * at a target, or a file or a link on the way to it.
 */
MUST_CHECK bool mounts_plan(struct run_plan *plan, struct error *err);
