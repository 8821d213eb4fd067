/* Error codes of import and export. Names and exit statuses are public interface. */
#pragma once

#include "base/codes.h"

/* A file is not a trace of the harness that was named. */
#define ERR_BAD_TRACE ERROR_CODE("BAD_TRACE", 64)
/* Some traces were refused, each with an error of its own. The others are imported. */
#define ERR_IMPORT_INCOMPLETE ERROR_CODE("IMPORT_INCOMPLETE", 64)
