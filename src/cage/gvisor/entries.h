/*
 * The broker's side of guest/protocol.h's files of entries.
 *
 * Hostile:  all that is read.
 * Promises: a tree that is read has valid, distinct paths, and nothing lies under a link or a file.
 */
#pragma once

#include <jansson.h>

#include "base/tree.h"
#include "cage/gvisor/guest/protocol.h"

#define ENTRIES_MAX_COUNT 100000

/* `content` may be NULL. The two sizes of `entry` are filled in. */
void entries_add(struct buffer *entries, struct guest_entry entry, const char *path,
		 const struct buffer *content);
/* One entry of a tree. Only the flags and the ids of `owner` count. */
void entries_add_file(struct buffer *entries, const struct tree_entry *file, const char *path,
		      struct guest_entry owner);

/* Adds the folder `top`, and the tree under it. */
void entries_add_tree(struct buffer *entries, const char *top, const struct tree *files);

/* A sealed file in memory that holds them, or -1 with errno. */
int entries_to_file(const struct buffer *entries);

/* What NOTE_GET gave, into an empty tree, as jail_get describes. Fails with FILE_ERROR. */
MUST_CHECK bool entries_read_tree(const char *bytes, size_t size, const char *name,
				  struct tree *files, struct error *err);

/* What NOTE_LIST_CHANGES gave: {complete, changes: [...]}. NULL if unsound. */
json_t *entries_read_changes(const char *bytes, size_t size);
