/*
 * A run's messages as the transcript that a monitor is given. docs/monitors.md has its members.
 *
 * Hostile:  the messages.
 * Promises: it is built from a list of what it may hold, which is what the agent saw, said and did.
 *           It has no id, time or code by which a label could be told.
 */
#pragma once

#include "broker/monitor/run_messages.h"

/* {format, steps, tools?}, which the caller owns. `agent` is one of a swarm, or NULL for all. */
json_t *steps_transcript(const struct run_messages *messages, const char *agent);
