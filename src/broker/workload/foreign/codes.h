/* Error codes of foreign workloads. */
#pragma once

#include "base/codes.h"

/* The command could not start, or exited with a status other than 0. */
#define ERR_WORKLOAD_FAILED ERROR_CODE("WORKLOAD_FAILED", 3)
/* In a result: the agent never told its model how one of its own tool calls went. */
#define ERR_NO_RESULT ERROR_CODE("NO_RESULT", 3)
