/* Turns a run config's `agent` into the keys of a foreign workload. */
#pragma once

#include "broker/episode/plan.h"

/*
 * Lays the plan's config over its preset, mounts what is installed, and adds `preset` to the start
 * event. Without `agent` it does nothing. It is the first step of a plan, so that every later check
 * holds for what the preset brings.
 */
MUST_CHECK bool agent_expand(struct run_plan *plan, struct error *err);

/* Once the image is known: fails if it lacks the agent's Node.js or Python. */
MUST_CHECK bool agent_check_image(struct run_plan *plan, struct error *err);
