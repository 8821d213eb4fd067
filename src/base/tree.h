/*
 * A folder's content in memory: a world, a workspace before or after a run, the files of /cage.
 *
 * Paths are relative, with no empty, "." or ".." component, and may hold any other bytes. A
 * folder that holds something need not have an entry of its own.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/hash.h"

enum tree_kind { TREE_FILE, TREE_DIRECTORY, TREE_LINK, TREE_OTHER };

struct tree_entry {
	char *path;
	enum tree_kind kind;
	mode_t mode;	       /* permission bits only */
	struct buffer content; /* a file's bytes, or a link's target */
	const char *omitted;   /* static: why `content` is missing or incomplete; else NULL */
	uint64_t omitted_size; /* the size that the file had */
};

/* A zeroed tree is empty. */
struct tree {
	struct tree_entry *entries;
	size_t count;
};

/* The entry stays valid until the next addition or sort. */
struct tree_entry *tree_add(struct tree *tree, const char *path, enum tree_kind kind, mode_t mode);
void tree_add_file(struct tree *tree, const char *path, mode_t mode, const void *bytes,
		   size_t length);

/* Adds the folders above `path`. Paths come in sorted order, and the first `previous` is "". */
void tree_add_folders(struct tree *tree, const char *path, const char *previous);

/* Adds copies of what lies under `from_folder` in `from`, under `to_folder`. "" is the top. */
void tree_add_tree(struct tree *tree, const char *to_folder, const struct tree *from,
		   const char *from_folder);

/* By the bytes of the paths, so a folder comes before what it holds. */
void tree_sort(struct tree *tree);
/* Needs a sorted tree. */
struct tree_entry *tree_find(const struct tree *tree, const char *path);

/*
 * Identifies a sorted tree by what git would keep of it: each file's path, bytes and whether it
 * is executable, and each link's path and target. For each, in order, SHA-256 takes in one of
 * 'f', 'x' or 'l', the path, a NUL, and the 32 bytes of the content's SHA-256.
 */
struct hash tree_digest(const struct tree *tree);

#define TREE_DEPTH_LIMIT 64

struct tree_limits {
	size_t entries;
	size_t bytes;
	bool (*skip)(const char *path); /* optional */
	bool keeps_modes;		/* for a folder that is no checkout */
};

/*
 * Reads a host folder, following no link, into a sorted tree. Modes become 0644 or 0755, so that
 * the umask of a checkout changes nothing. Special files are refused.
 */
MUST_CHECK bool tree_load(struct tree *tree, const char *folder, const struct tree_limits *limits,
			  struct error *err);

bool tree_path_is_valid(const char *path);
/* "file", "directory", "link" or "other". */
const char *tree_kind_name(enum tree_kind kind);

void tree_free(struct tree *tree);

static inline void drop_tree(struct tree *tree)
{
	tree_free(tree);
}
