/*
 * One gate, run in a process of its own, so that gates run side by side and each may change its
 * environment, signals, terminal and network as its checks need.
 *
 * Promises: it runs the built-in probes and nothing else, whoever starts it. It writes no evidence,
 *           and admits nothing.
 */
#pragma once

#include "base/json.h"
#include "gates/gate.h"

/* Runs the gate in a new folder under the current one. Gives {name, claim, status, checks}. */
json_t *worker_run(const struct gate *gate, struct gate_target target);

/* The same for a gate that could not be run: every check is blocked for this reason. */
json_t *worker_blocked(const struct gate *gate, enum jail_boundary boundary, const char *reason);
