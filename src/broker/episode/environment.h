/* The constants that commands get inside the jail. All of them are recorded in the config's `env`.
 */
#pragma once

#include "broker/episode/episode.h"

/* Fills `episode->env` from the config. Fails with BAD_CONFIG. */
MUST_CHECK bool environment_plan(struct episode *episode, struct error *err);

/* After that, for a workload's `prepare`: sets a variable unless the operator has. */
void environment_add_default(struct episode *episode, const char *name, const char *value);
