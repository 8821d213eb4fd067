/*
 * A run's details: what can make it unlike another with the same levels, such as its world's
 * version or a key of its config. A query can name one as it names a factor.
 *
 * Hostile:  the run's log.
 */
#pragma once

#include "evidence/log/runs.h"

#define DETAIL_WORLD "worldVersion"
#define DETAIL_SCRIPT "scriptVersion"
#define DETAIL_AGENT "agentVersion"
#define DETAIL_MONITOR "monitorVersion"

/* Name to level. The caller owns it. */
json_t *details_read(const struct run_summary *summary);
