/* The keys of a preset, and those that it shares with a run config. */
#pragma once

#include "base/keys.h"

extern const struct key preset_keys[];

/* What starts a foreign workload. A run config includes these. */
extern const struct key program_keys[];
/* A run config's `limits`. */
extern const struct key limit_keys[];
