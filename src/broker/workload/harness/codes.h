/* Error codes of a harness's runs. */
#pragma once

#include "base/codes.h"

/* The harness broke the protocol, or speaks another version of it. */
#define ERR_BAD_MESSAGE ERROR_CODE("BAD_MESSAGE", 64)
/* It ended the run as an error, or went away without ending it. */
#define ERR_HARNESS_FAILED ERROR_CODE("HARNESS_FAILED", 3)
/* In a result: the harness cancelled the call. */
#define ERR_CANCELLED ERROR_CODE("CANCELLED", 3)
/* In a result: the jail has one user, and the call names another. */
#define ERR_USER_UNSUPPORTED ERROR_CODE("USER_UNSUPPORTED", 3)
