/*
 * For JAIL_WITNESS_FILES: renames, removals, new folders and links, and changes of mode or length.
 * No trace point gives the paths of these calls. We hear only who made one, and find what changed
 * by comparing the workspace with what it was before the command.
 */
#pragma once

#include "cage/gvisor/witness/state.h"

point_fn see_change_call;

/* Reports what has changed, if any call has changed something. */
void changes_report(struct tracer *tracer);

/* Before a command: what the broker itself has written is nobody's change. */
void changes_look_afresh(struct tracer *tracer);
