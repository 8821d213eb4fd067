/* Error codes of foreign workloads. */
#pragma once

#include "base/codes.h"

/* The command could not start, or exited with a status other than 0. */
#define ERR_WORKLOAD_FAILED ERROR_CODE("WORKLOAD_FAILED", 3)
