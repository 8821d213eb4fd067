/*
 * Programs that are started. gVisor sends no text that is not UTF-8, and does not count such a
 * message as dropped. So each exec is heard four times, and any of the middle two may be missing:
 *
 *   see_exec_call     its number, which holds no text
 *   see_exec_words    the path as it was given, and the arguments
 *   see_start         if it succeeds: the file, the arguments as used, and the environment
 *   see_exec_call     its result, which holds no text
 */
#pragma once

#include "cage/gvisor/witness/state.h"

point_fn see_exec_call, see_exec_words, see_start;

/* For jail_relabel. */
bool programs_relabel(struct tracer *tracer, uint64_t label);
