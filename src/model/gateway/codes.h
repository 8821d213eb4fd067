/* Why the gateway refused a request. The workload sees these, and the run goes on. */
#pragma once

#include "base/codes.h"

/* The method and path are none of the gateway's. */
#define ERR_GATEWAY_PATH ERROR_CODE("GATEWAY_PATH", 3)
/* The body is not one JSON object, or a header is malformed. */
#define ERR_GATEWAY_BAD_REQUEST ERROR_CODE("GATEWAY_BAD_REQUEST", 3)
/* The body is past a size limit. */
#define ERR_GATEWAY_TOO_LARGE ERROR_CODE("GATEWAY_TOO_LARGE", 3)
/* Too many calls or bytes are under way. The request may be sent again. */
#define ERR_GATEWAY_BUSY ERROR_CODE("GATEWAY_BUSY", 3)
/* A tool is not of a kind that the workload itself runs. */
#define ERR_GATEWAY_HOSTED_TOOL ERROR_CODE("GATEWAY_HOSTED_TOOL", 3)
/* The provider would have to fetch something. */
#define ERR_GATEWAY_REMOTE_CONTENT ERROR_CODE("GATEWAY_REMOTE_CONTENT", 3)
/* A member, a type or a value is not on the list of those that are passed on. */
#define ERR_GATEWAY_NOT_ALLOWED ERROR_CODE("GATEWAY_NOT_ALLOWED", 3)
/* The provider's format has no way to ask for this, and it cannot be left out. */
#define ERR_GATEWAY_NOT_TRANSLATED ERROR_CODE("GATEWAY_NOT_TRANSLATED", 3)
