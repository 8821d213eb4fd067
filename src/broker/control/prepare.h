/*
 * Checks a run config's `control`, and loads its monitor.
 *
 * Trusts:   the config and the monitor's file, which are the operator's.
 * Promises: each of its models has passed the run's locks on paid providers. A protocol that the
 *           workload cannot be put under is refused.
 */
#pragma once

#include "broker/episode/plan.h"

/* Sets the plan's `control`, if the config has one. */
MUST_CHECK bool control_prepare(struct run_plan *plan, struct error *err);
