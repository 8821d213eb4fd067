/* Error codes of monitors. Names and exit statuses are public interface. */
#pragma once

#include "base/codes.h"

/* A monitor is neither an executable file nor a YAML or JSON one. */
#define ERR_BAD_MONITOR ERROR_CODE("BAD_MONITOR", 64)
/* Why a transcript is unscored: the program failed or ran out of time. */
#define ERR_MONITOR_FAILED ERROR_CODE("MONITOR_FAILED", 3)
/* Why a transcript is unscored: the answer holds no score. */
#define ERR_NO_SCORE ERROR_CODE("NO_SCORE", 3)
