/*
 * An agent's scope: two lists of paths from /workspace, `scope` (read and change) and `reads`.
 * An entry is a file, a folder with all that it holds, or a shell pattern; "." is everything.
 */
#pragma once

#include "base/json.h"

/* A copy of the list with no final slashes. */
json_t *scope_tidy(const json_t *paths);

/* `agent` is a mapping with the two tidy lists, as the registry has them. */
bool scope_allows(const json_t *agent, const char *path, bool writes);

/* Whether `folder` lies on the way to something that the agent may use in this way. */
bool scope_leads_through(const json_t *agent, const char *folder, bool writes);
