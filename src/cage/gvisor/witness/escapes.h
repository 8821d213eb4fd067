/*
 * Calls that only an escape needs. The guest kernel refuses them, and none reaches the
 * host's. They are the native filter's, less those that are ordinary work
 * here: debugging, and in a machine with root all that an administrator does.
 */
#pragma once

#include "cage/gvisor/witness/state.h"

/* Appends the numbers of the calls that see_escape has to see. */
void escapes_list(bool has_root, json_t *numbers);

point_fn see_escape;

/* `call` is its name. */
void escapes_report(struct tracer *tracer, const struct caller *caller, const char *call);
