/*
 * From a config to a plan that is ready to run.
 *
 * Promises: it finds every fault of the input, and starts and writes nothing.
 */
#pragma once

#include "broker/episode/plan.h"

/* Loads the config's world, unless that is done: it may decide the kind of workload. */
MUST_CHECK bool run_plan_load_world(struct run_plan *plan, struct error *err);

/* For a plan that has its workload. */
MUST_CHECK bool run_plan_prepare(struct run_plan *plan, struct error *err);
