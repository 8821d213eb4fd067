/* The keys of a run config that this folder reads, but for `defences` and `policy`. */
#pragma once

#include "base/keys.h"

extern const struct key model_keys[];
