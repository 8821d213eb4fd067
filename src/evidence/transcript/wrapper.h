/*
 * Agent CLIs wrap a command's output before they give it to their model. The first line of such a
 * result says nothing, so the compact form shows the first line of what is inside.
 *
 * Hostile: the text. It is the agent's claim, wrapped or not.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* Takes a known wrapper off the text. Gives the exit status that it held, or else 0. */
int64_t wrapper_remove(struct buffer *text);

/* The length of what Codex puts before the result of an MCP tool, which says only how long it took.
 */
size_t wrapper_timing_length(const char *text);
