/* Error codes of foreign workloads. */
#pragma once

#include "base/codes.h"

/* The command could not start, or exited with a status other than 0. */
#define ERR_WORKLOAD_FAILED ERROR_CODE("WORKLOAD_FAILED", 3)
/* The config would put the provider's key in the jail or in the record. */
#define ERR_KEY_EXPOSED ERROR_CODE("KEY_EXPOSED", 77)
