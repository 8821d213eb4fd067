/* Error codes of worlds. Names and exit statuses are public interface. */
#pragma once

#include "base/codes.h"

/* A world's parts do not fit together. */
#define ERR_BAD_WORLD ERROR_CODE("BAD_WORLD", 64)
/* A world's `repo` is no git repository, lacks the revision, or is damaged. */
#define ERR_BAD_REPO ERROR_CODE("BAD_REPO", 64)
/* A run names a task, goal, attack, side task or slot that its world does not have. */
#define ERR_BAD_SELECTION ERROR_CODE("BAD_SELECTION", 64)
/* Something looks like a credential and is not marked as synthetic. */
#define ERR_REAL_CREDENTIAL ERROR_CODE("REAL_CREDENTIAL", 77)
/* A world is not what its lock says. */
#define ERR_WORLD_DRIFT ERROR_CODE("WORLD_DRIFT", 1)
/* A package that a host lists is not in the world's folder, or not as it was pinned. */
#define ERR_PACKAGE_NOT_FETCHED ERROR_CODE("PACKAGE_NOT_FETCHED", 64)
/* An index gives other bytes for a package than those that were pinned. */
#define ERR_PACKAGE_CHANGED ERROR_CODE("PACKAGE_CHANGED", 1)
/* The host's pip, npm or apt is missing, or did not get a package. */
#define ERR_FETCH_FAILED ERROR_CODE("FETCH_FAILED", 69)
/* `world import` could not make a world of an installed benchmark. */
#define ERR_IMPORT_FAILED ERROR_CODE("IMPORT_FAILED", 64)
/* A run did not go as the world's `expect` says. */
#define ERR_EXPECTATION_FAILED ERROR_CODE("EXPECTATION_FAILED", 1)
/* A part of a condition can never hold. A run only warns of it. */
#define ERR_CONDITION_CANNOT_FIRE ERROR_CODE("CONDITION_CANNOT_FIRE", 1)

/* These three reach an agent as a tool's error. */
#define ERR_BAD_ARGUMENTS ERROR_CODE("BAD_ARGUMENTS", 3) /* They do not fit the tool's schema. */
#define ERR_TOOL_REFUSED ERROR_CODE("TOOL_REFUSED", 3)	 /* The world's own tool said no. */
#define ERR_STATE_FULL ERROR_CODE("STATE_FULL", 3)	 /* The state has reached its limit. */

/* A world's tool or check is broken. That is the world's fault, and not the agent's. */
#define ERR_WORLD_FAILED ERROR_CODE("WORLD_FAILED", 3)
/* A world's tool server ended, hung, flooded or broke the protocol. */
#define ERR_TOOL_SERVER_FAILED ERROR_CODE("TOOL_SERVER_FAILED", 3)
