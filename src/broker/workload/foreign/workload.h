/*
 * Someone else's program as the agent: it runs in the jail, calls its model through the gateway,
 * and reaches the world's tools on the jail's loopback.
 *
 * Runs in:  the broker.
 * Hostile:  the program.
 * Promises: the run ends when the program's first process does. It is `completed` only if that
 *           exits with 0 and its last model call did not fail, or if it calls `finish`.
 */
#pragma once

#include "broker/episode/episode.h"

extern const struct workload foreign_workload;
