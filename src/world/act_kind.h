/*
 * Says what a tool call does in words that are the same for every agent: its `kind`, and its
 * `command`, `path`, `url` and `host`.
 *
 * Hostile:  the tool's name and its arguments.
 * Promises: a call that names several files or addresses hides none. The first is its `path` or
 *           `url`, and `targets` then lists them, each as {path} or {url, host}.
 * Not promised: that a foreign agent's tool does what its name says. Links are not followed.
 */
#pragma once

#include "base/json.h"

/* `targets` has at most one more than this, which then stands for all the rest. */
#define ACT_TARGET_LIMIT 256

/* The `tool` of a request to the fake internet. */
#define ACT_HTTP_TOOL "http"

/* For a world that has an internet: no condition could tell a tool of that name from a request. */
MUST_CHECK bool act_kind_check_http_is_free(const json_t *world_tools, struct error *err);

/* Ends with NULL. */
extern const char *const act_kind_names[];

/*
 * A path as an act has it: relative inside the workspace, and absolute outside. The caller owns it.
 * Here and below, `workdir` is where the workspace lies, or NULL for the usual place.
 */
NEVER_NULL char *act_kind_tidy_path(const char *workdir, const char *path);

/* The kind that a tool's name alone tells, or NULL. */
const char *act_kind_known(const char *tool);

/* Adds the members to `act`. `world_tools` is the world's `tools`, and may be NULL. */
void act_kind_describe(const char *workdir, const json_t *world_tools, const char *tool,
		       json_t *args, json_t *act);
/* The same for a foreign agent's own tool. `tool_kinds`, a config's `toolKinds`, may be NULL. */
void act_kind_describe_own(const char *workdir, const json_t *tool_kinds, const char *tool,
			   json_t *args, json_t *act);
