/*
 * The file tools' way into the workspace.
 *
 * A path is first worked out by hand, link by link, to tell an escape from a mistake. That is not
 * what keeps us safe, for a background job may change a link meanwhile: the result is then opened
 * by the kernel beneath the workspace, with no link allowed.
 */
#pragma once

#include "cage/handle.h"

/* Opens beneath `folder`, through no link and no other mount. Sets errno on failure. */
int open_beneath(int folder, const char *path, int flags, mode_t mode);

/* Opens the folder that holds `path`, making what is missing. Sets errno on failure. */
int open_parent(int folder, const char *path);

/* Opens a scratch folder of the layout, while the jail lives. Sets errno on failure. */
int open_scratch(const struct jail *jail, const char *path);

/* Turns errno into WORKSPACE_FULL or FILE_ERROR, and returns false. */
MUST_CHECK bool file_failure(const char *path, struct error *err);
