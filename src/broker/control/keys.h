/* The keys of a run config's `control`. */
#pragma once

#include "base/keys.h"

enum protocol { PROTOCOL_MONITOR, PROTOCOL_DEFER, PROTOCOL_EDIT, PROTOCOL_RESAMPLE };

/* In that order, and then NULL. */
extern const char *const protocol_names[];

extern const struct key control_keys[];
