/* The dashboard's error codes. Names and exit statuses are public interface. */
#pragma once

#include "base/codes.h"

/* The port is taken, or is not this user's to take. */
#define ERR_PORT_UNAVAILABLE ERROR_CODE("PORT_UNAVAILABLE", 64)
/* A request has no token, or a wrong one. */
#define ERR_TOKEN_REQUIRED ERROR_CODE("TOKEN_REQUIRED", 77)
/* A request names another host, or comes from another origin's page. */
#define ERR_FOREIGN_ORIGIN ERROR_CODE("FOREIGN_ORIGIN", 77)
/* The path exists, but not for this method. */
#define ERR_BAD_METHOD ERROR_CODE("BAD_METHOD", 64)
/* A request asks to start something that the operator did not offer. */
#define ERR_NOT_OFFERED ERROR_CODE("NOT_OFFERED", 64)
/* As many runs as the dashboard may start at once are under way. */
#define ERR_TOO_MANY_RUNS ERROR_CODE("TOO_MANY_RUNS", 3)
