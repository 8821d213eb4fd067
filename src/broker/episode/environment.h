/* The constants that commands get inside the jail. All of them are recorded in the config's `env`.
 */
#pragma once

#include "broker/episode/plan.h"

/* Fills `plan->env` from the world and the config. Fails with BAD_CONFIG. */
MUST_CHECK bool environment_plan(struct run_plan *plan, struct error *err);

/* After that, for a workload's `prepare`: sets a variable unless the operator has. */
void environment_add_default(struct run_plan *plan, const char *name, const char *value);
