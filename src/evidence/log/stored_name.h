/*
 * The name under which a file is stored, when an agent chose its true name.
 *
 * Promises: the result is printable UTF-8 that needs no quoting in SHA256SUMS, stays inside its
 *           folder, and means nothing to git. Different names give different results.
 */
#pragma once

#include "base/buffer.h"

#define STORED_DEPTH_MAX 32

/* Appends one part of a path, escaped. */
void stored_name_add_part(struct buffer *out, const char *part, size_t length);

/* `folder`, a slash and the escaped `name`; or the hashed form if that would not fit. */
NEVER_NULL char *stored_name(const char *folder, const char *name);
NEVER_NULL char *stored_name_hashed(const char *folder, const char *name);
