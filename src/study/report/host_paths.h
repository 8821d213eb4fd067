/*
 * Keeps the folders of the machine that made a page out of that page.
 *
 * Hostile:  the paths, and the page's texts.
 * Promises: no path that it was told of stays absolute, nor does another under the same top
 *           folders. What a jail has too, such as /usr and /workspace, is left alone.
 */
#pragma once

#include "base/json.h"

/* It maps the start of a path to what takes its place. It begins with the operator's own folders.
 */
NEVER_NULL json_t *host_paths_new(void);

void host_paths_add_runs_folder(json_t *paths, const char *runs_dir);
/* Those that a run.start event names. */
void host_paths_add_run(json_t *paths, json_t *start);

/* Rewrites a whole page, which markup.h has written. */
void host_paths_hide(const json_t *paths, struct buffer *page);
