/* The error codes of the runtime contract. */
#pragma once

#include "base/codes.h"

#define ERR_CONTRACT_DRIFT ERROR_CODE("CONTRACT_DRIFT", 1) /* It is not the pinned one. */
#define ERR_CONTRACT_FALSE ERROR_CODE("CONTRACT_FALSE", 1) /* A statement fails when tried. */
#define ERR_CONTRACT_UNMEASURED ERROR_CODE("CONTRACT_UNMEASURED", 3) /* Measuring broke off. */
