/*
 * Where the product's own files are: relative to the binary, in the build tree and when installed,
 * and in the user's XDG folders. The caller owns each path.
 */
#pragma once

#include "base/error.h"
#include "base/memory.h"

/* The running executable. */
NEVER_NULL char *paths_self(void);

/* A helper executable, by its whole name, such as "agent-cage-launcher". */
MUST_CHECK bool paths_helper(const char *name, char **path, struct error *err);

/* A shipped file or folder, such as "worlds/ops-desk". NULL if there is none. */
char *paths_shipped(const char *name);

/* `name` under $XDG_CONFIG_HOME/agent-cage or $XDG_CACHE_HOME/agent-cage. It need not exist. */
NEVER_NULL char *paths_config(const char *name);
NEVER_NULL char *paths_cache(const char *name);

/* A path in a user's file: from `folder`, unless it is absolute or starts with "~/". */
NEVER_NULL char *paths_written(const char *folder, const char *path);

/* The operator's home. */
NEVER_NULL char *paths_home(void);
