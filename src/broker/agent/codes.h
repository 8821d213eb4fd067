/* Error codes of presets and their installation. */
#pragma once

#include "base/codes.h"

#define ERR_BAD_PRESET ERROR_CODE("BAD_PRESET", 64)
#define ERR_AGENT_UNKNOWN ERROR_CODE("AGENT_UNKNOWN", 64)
#define ERR_AGENT_NOT_INSTALLED ERROR_CODE("AGENT_NOT_INSTALLED", 64)
/* No Node.js or Python that the agent can run on is on the host, or in the image. */
#define ERR_AGENT_RUNTIME_MISSING ERROR_CODE("AGENT_RUNTIME_MISSING", 69)
#define ERR_AGENT_INSTALL_FAILED ERROR_CODE("AGENT_INSTALL_FAILED", 69)
