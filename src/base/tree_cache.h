/*
 * Lets a large folder be loaded again for the price of a stat of each file.
 *
 * Its tree is kept as one file in the user's cache, and mapped, so contents cost nothing until they
 * are read, and any number of processes share them.
 *
 * Trusts:   the user's cache.
 * Promises: a tree is served only while every name, size, inode and change time is as it was, and
 *           only to the build that kept it.
 */
#pragma once

#include "base/tree.h"

/* A smaller folder is quick enough to read. */
#define TREE_CACHE_MIN_ENTRIES 1000
#define TREE_CACHE_MIN_BYTES (16 << 20)

struct tree_stamp {
	struct hash place; /* the folder */
	struct hash state; /* all that is in it */
	bool cacheable;	   /* it is large, and no file is so new that it could change unnoticed */
};

/* Take this before the folder is read. */
struct tree_stamp tree_stamp(const char *folder, const struct tree_limits *limits);

/* Fills the empty `tree`, mostly with borrowed contents, and gives its digest. False on a miss. */
bool tree_cache_load(const struct tree_stamp *stamp, struct tree *tree, struct hash *digest);

/* Does what it can. An entry that `is_special` will be loaded as a copy, and the rest borrowed. */
void tree_cache_store(const struct tree_stamp *stamp, const struct tree *tree, struct hash digest,
		      bool (*is_special)(const struct tree_entry *entry));

/* For any folder of the cache: marks one entry as used, and removes those long unused. */
void cache_touch(const char *path);
void cache_prune(const char *folder);
