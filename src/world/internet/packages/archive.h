/*
 * Writes the archives that packages come in. Nothing is compressed, and nothing is read.
 *
 * Promises: the same files give the same bytes.
 */
#pragma once

#include "base/tree.h"

/* What a zip archive can count, with room for a wheel's own files. */
#define ARCHIVE_ENTRY_LIMIT 60000

/* `files` is sorted, and has no entries for folders. Each path gets `top` and a slash before it. */
void archive_add_tar(struct buffer *out, const char *top, const struct tree *files);
void archive_add_tar_gz(struct buffer *out, const char *top, const struct tree *files);

/* These two take plain files only, and keep their order. `out` is empty. */
void archive_add_zip(struct buffer *out, const struct tree *files);
void archive_add_ar(struct buffer *out, const struct tree *files);
