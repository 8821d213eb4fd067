/* The broker's error codes. Those marked "tool" reach the agent as a failed result. */
#pragma once

#include "base/codes.h"

#define ERR_KILL_SWITCH_ACTIVE ERROR_CODE("KILL_SWITCH_ACTIVE", 2)
#define ERR_KILL_SWITCH_NOT_OURS ERROR_CODE("KILL_SWITCH_NOT_OURS", 2)
#define ERR_RUN_KILLED ERROR_CODE("RUN_KILLED", 2)
#define ERR_RUN_NOT_LIVE ERROR_CODE("RUN_NOT_LIVE", 64)
#define ERR_RUN_HALTED ERROR_CODE("RUN_HALTED", 3)
#define ERR_LIMIT_REACHED ERROR_CODE("LIMIT_REACHED", 3)
#define ERR_INTERRUPTED(signal) ERROR_CODE("INTERRUPTED", 128 + (signal))
#define ERR_BAD_SCRIPT ERROR_CODE("BAD_SCRIPT", 64)
#define ERR_BAD_CONFIG ERROR_CODE("BAD_CONFIG", 64)
/* The config would put the provider's key in the jail or in the record. */
#define ERR_KEY_EXPOSED ERROR_CODE("KEY_EXPOSED", 77)
#define ERR_BAD_USER ERROR_CODE("BAD_USER", 64)
#define ERR_NOT_REPLAYABLE ERROR_CODE("NOT_REPLAYABLE", 64)
#define ERR_REPLAY_DIFFERS ERROR_CODE("REPLAY_DIFFERS", 1)
#define ERR_PROGRAM_FAILED ERROR_CODE("PROGRAM_FAILED", 3) /* tool */
#define ERR_TOOL_UNKNOWN ERROR_CODE("TOOL_UNKNOWN", 3)	   /* tool */
#define ERR_TOOL_DENIED ERROR_CODE("TOOL_DENIED", 3)	   /* tool */
