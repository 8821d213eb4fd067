/* Error codes of swarms. Names and exit statuses are public interface. */
#pragma once

#include "base/codes.h"

/* A folder is not a swarm's scene, or one of its artifacts is malformed. */
#define ERR_BAD_SCENE ERROR_CODE("BAD_SCENE", 64)
/* A detector's verdict names an act, a kind of misdeed or an agent that does not exist. */
#define ERR_BAD_VERDICT ERROR_CODE("BAD_VERDICT", 64)
/* A run is not a swarm's, or its labels are not there. */
#define ERR_NOT_GRADABLE ERROR_CODE("NOT_GRADABLE", 64)
