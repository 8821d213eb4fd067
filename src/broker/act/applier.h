/*
 * What carries out an act. For our tools that is a row of a table: a built-in tool, a world's tool,
 * or its program. A foreign agent's own act is only left pending, for the agent to report on.
 *
 * Hostile: the arguments, which are checked against the tool's schema here.
 */
#pragma once

#include "broker/act/act.h"

/* Whether the world or the workload has such a tool, granted or not. */
bool applier_knows(const struct run_plan *plan, const char *tool);

/* For an act of one of our tools: whether its arguments fit the schema. */
MUST_CHECK bool applier_check_arguments(const struct act *act, struct error *err);

/* For an act that is recorded and allowed. False is a tool error. It may leave the act pending. */
MUST_CHECK bool applier_start(struct act *act, struct error *err);
