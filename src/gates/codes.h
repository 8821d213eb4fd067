/* Error codes of the gates. Names and exit statuses are public interface. */
#pragma once

#include "base/codes.h"

/* `agent-cage gates` found a gate that is not TESTED_PASS. */
#define ERR_GATES_FAILED ERROR_CODE("GATES_FAILED", 1)
/* For that reason, a run is refused. */
#define ERR_GATES_NOT_PASSED ERROR_CODE("GATES_NOT_PASSED", 77)
