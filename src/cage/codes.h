/* Error codes of the jail. Names and exit statuses are public interface. */
#pragma once

#include "base/codes.h"

#define ERR_JAIL_SETUP_FAILED ERROR_CODE("JAIL_SETUP_FAILED", 97)
#define ERR_MODE_NOT_ALLOWED ERROR_CODE("MODE_NOT_ALLOWED_FOR_WORKLOAD", 77)
/* A mount would show the jail something that it must never see. */
#define ERR_MOUNT_REFUSED ERROR_CODE("MOUNT_REFUSED", 77)
#define ERR_BAD_MODE ERROR_CODE("BAD_MODE", 64)
#define ERR_BAD_MOUNT ERROR_CODE("BAD_MOUNT", 64)
#define ERR_BAD_IMAGE_ROOT ERROR_CODE("BAD_IMAGE_ROOT", 64)
#define ERR_JAIL_ENDED ERROR_CODE("JAIL_ENDED", 3)
/* The copy of packages that a world names is not in the cache, or has changed. */
#define ERR_PACKAGES_MISSING ERROR_CODE("PACKAGES_MISSING", 64)

/* These reach an agent as a tool's error. */
#define ERR_COMMAND_REFUSED ERROR_CODE("COMMAND_REFUSED", 3)
#define ERR_PATH_ESCAPE ERROR_CODE("PATH_ESCAPE", 3)
#define ERR_WORKSPACE_FULL ERROR_CODE("WORKSPACE_FULL", 3)
#define ERR_FILE_ERROR ERROR_CODE("FILE_ERROR", 3)
