/* Which trace points we ask gVisor for, and who looks at each message. */
#pragma once

#include "cage/gvisor/witness/state.h"

/* The `points` of a trace session. */
NEVER_NULL json_t *calls_list_points(enum jail_witness_level level, bool has_root);

void calls_look_at(struct tracer *tracer, const struct point *point);
