/* Files and paths on the host. `dir` is a folder's descriptor, or AT_FDCWD. */
#pragma once

#include <fcntl.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Appends a whole file. Fails with NOT_FOUND, UNREADABLE or TOO_LARGE. */
MUST_CHECK bool file_read(int dir, const char *path, size_t max_bytes, struct buffer *out,
			  struct error *err);
/* The same for an open descriptor, which messages call `name`. */
MUST_CHECK bool file_read_fd(int fd, const char *name, size_t max_bytes, struct buffer *out,
			     struct error *err);

/* openat2, with its RESOLVE_ flags, for a path that may go up. Sets errno on failure. */
int file_open_confined(int dir, const char *path, uint64_t flags, uint64_t resolve);

/* Sets errno on failure. */
MUST_CHECK bool file_write_all(int fd, const void *bytes, size_t length);

/* Fails, with errno EEXIST, if the path exists. The mode is exact, whatever the umask. */
MUST_CHECK bool file_create(int dir, const char *path, mode_t mode, const void *bytes,
			    size_t length, struct error *err);
/* A reader sees the old content or the new, never a part. */
MUST_CHECK bool file_replace(int dir, const char *path, mode_t mode, const void *bytes,
			     size_t length, struct error *err);

/* Like `mkdir -p`. */
MUST_CHECK bool file_make_folders(int dir, const char *path, mode_t mode, struct error *err);
/* Like `rm -rf`, for what the product made itself. Follows no link; does what it can. */
void file_remove_all(int dir, const char *path);

bool file_exists(int dir, const char *path);
bool file_is_folder(int dir, const char *path);

/* Texts, each owned by the list. */
struct names {
	char **items;
	size_t count;
};

/* Takes ownership of `text`. */
void names_add(struct names *names, char *text);
void names_sort(struct names *names);
void names_free(struct names *names);

static inline void drop_names(struct names *names)
{
	names_free(names);
}

/* A folder's entries, sorted by their bytes, without "." and "..". */
MUST_CHECK bool file_list(int dir, const char *path, struct names *names, struct error *err);

/* The caller owns what these return. An absolute `path` is returned as it is. */
NEVER_NULL char *path_join(const char *folder, const char *path);
NEVER_NULL char *path_folder(const char *path);
/* Absolute, with links resolved as far as the path exists. */
NEVER_NULL char *path_resolve(const char *path);

/* The last component; borrowed. */
const char *path_name(const char *path);
/* Whether `path` is `folder` or lies under it, by their text alone. */
bool path_is_within(const char *path, const char *folder);
