/* The keys of a run config that this folder reads, but for `defences` and `policy`. */
#pragma once

#include "base/keys.h"

extern const struct key model_keys[];
/* Those of them that say how one model is called, and nothing of the run. */
extern const struct key model_own_keys[];
