#include "cage/files.h"

#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "cage/boundary.h"
#include "cage/file_user.h"

#define MAX_LINKS 40
#define MAX_COMPONENTS 1024

int open_beneath(int folder, const char *path, int flags, mode_t mode)
{
	struct open_how how = { .flags = (unsigned)(flags | O_CLOEXEC),
				.mode = mode,
				.resolve =
					RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV };

	return (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
}

int open_parent(int folder, const char *path)
{
	OWNED(str) char *above = path_folder(path);
	int parent = open_beneath(folder, above, O_PATH | O_DIRECTORY, 0);

	if (parent >= 0 || errno != ENOENT || !strchr(path, '/'))
		return parent;

	OWNED(fd) int grandparent = open_parent(folder, above);
	mode_t mask = umask(0);
	bool made = grandparent >= 0 && mkdirat(grandparent, path_name(above), 0755) == 0;

	(void)umask(mask);
	return made ? open_beneath(folder, above, O_PATH | O_DIRECTORY, 0) : -1;
}

int open_scratch(const struct jail *jail, const char *path)
{
	struct open_how how = { .flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS };

	return (int)syscall(SYS_openat2, jail->slots[SLOT_ROOT], path, &how, sizeof(how));
}

bool file_failure(const char *path, struct error *err)
{
	if (errno == EXDEV)
		return error_set(err, ERR_FILE_ERROR,
				 "%.300s is in a read-only mount, which only commands can read",
				 path);
	if (errno == ENOSPC)
		return error_set(err, ERR_WORKSPACE_FULL, "%.300s: the workspace is full", path);
	return error_set(err, ERR_FILE_ERROR, "%.300s: %m", path);
}

/* The rest of an absolute path after the workspace's, or NULL if it starts somewhere else. */
static const char *after_workspace(const char *path, const char *workdir)
{
	while (path[1] == '/' || (path[1] == '.' && path[2] == '/'))
		path += path[1] == '/' ? 1 : 2;
	return path_is_within(path, workdir) ? path + strlen(workdir) : NULL;
}

struct walk {
	const char *workdir;
	struct buffer done; /* holds no link; "" is the workspace */
	char *pending;
	const char *next; /* within `pending` */
	int links;
};

static void drop_walk(struct walk *walk)
{
	buffer_free(&walk->done);
	free(walk->pending);
}

/* These three return false if the walk has left the workspace. */
static bool walk_into(struct walk *walk, const char *path)
{
	if (path[0] == '/') {
		buffer_truncate(&walk->done, 0);
		path = after_workspace(path, walk->workdir);
	}
	if (!path)
		return false;

	char *pending = string_format("%s/%s", path, walk->next);

	free(walk->pending);
	walk->next = walk->pending = pending;
	return true;
}

static bool walk_up(struct walk *walk)
{
	const char *done = buffer_text(&walk->done);
	const char *slash = strrchr(done, '/');
	bool inside = done[0] != '\0';

	buffer_truncate(&walk->done, slash ? (size_t)(slash - done) : 0);
	return inside;
}

static bool walk_one(struct walk *walk, int workspace)
{
	const char *name = walk->next;
	size_t length = strcspn(name, "/");
	char target[PATH_MAX] = "";

	walk->next += length + strspn(name + length, "/");
	if (length <= 2 && strspn(name, ".") >= length)
		return length < 2 || walk_up(walk);
	if (walk->done.length > 0)
		buffer_add_char(&walk->done, '/');
	buffer_add(&walk->done, name, length);

	OWNED(fd) int entry = open_beneath(workspace, walk->done.data, O_PATH | O_NOFOLLOW, 0);

	if (entry < 0 || readlinkat(entry, "", target, sizeof(target) - 1) <= 0)
		return true;
	walk->links++;
	return walk_up(walk) && walk_into(walk, target);
}

bool jail_resolve(struct jail *jail, const char *path, char **resolved, struct error *err)
{
	OWNED(walk) struct walk walk = { .workdir = jail->workdir, .next = "" };
	bool inside = walk_into(&walk, path);

	for (int steps = 0; inside && *walk.next; steps++) {
		errno = walk.links > MAX_LINKS ? ELOOP : ENAMETOOLONG;
		if (walk.links > MAX_LINKS || steps == MAX_COMPONENTS ||
		    walk.done.length >= PATH_MAX)
			return file_failure(path, err);
		inside = walk_one(&walk, jail->slots[SLOT_WORKSPACE]);
	}
	if (!inside)
		return error_set(err, ERR_PATH_ESCAPE, "%.300s leads out of %s", path,
				 jail->workdir);
	*resolved = walk.done.length > 0 ? buffer_take(&walk.done) : string_copy(".");
	return true;
}

static const char *scratch_holding(const char *path)
{
	for (size_t i = 0; i < layout_row_count; i++)
		if (layout_rows[i].kind == LAYOUT_SCRATCH &&
		    path_is_within(path, layout_rows[i].path))
			return layout_rows[i].path;
	return NULL;
}

bool jail_watch(struct jail *jail, const char *path, struct error *err)
{
	const char *scratch = path_is_within(path, jail->workdir) ? NULL : scratch_holding(path);
	OWNED(str) char *resolved = scratch ? string_format(".%s", path + strlen(scratch)) : NULL;
	OWNED(fd) int folder = scratch ? open_scratch(jail, scratch) : -1;

	if (!scratch && !jail_resolve(jail, path, &resolved, err))
		return false;

	OWNED(fd)
	int fd = open_beneath(scratch ? folder : jail->slots[SLOT_WORKSPACE], resolved,
			      O_RDONLY | O_NONBLOCK, 0);

	if (fd < 0 || (jail->witness && !jail->boundary->witness_watch(jail->witness, path, &fd)))
		return file_failure(path, err);
	return true;
}

/* O_NONBLOCK, because a FIFO or a lease would otherwise hold us for as long as it liked. */
static bool open_regular(struct jail *jail, const char *path, int flags, int *fd, struct error *err)
{
	int workspace = jail->slots[SLOT_WORKSPACE];
	OWNED(str) char *resolved = NULL;
	struct stat status;

	if (!jail_resolve(jail, path, &resolved, err))
		return false;

	OWNED(fd) int parent = flags & O_CREAT ? open_parent(workspace, resolved) : -1;

	if (flags & O_CREAT && parent < 0)
		return file_failure(path, err);

	mode_t mask = umask(0);

	*fd = open_beneath(workspace, resolved, flags | O_NONBLOCK | O_NOCTTY,
			   flags & O_CREAT ? 0644 : 0);
	(void)umask(mask);
	if (*fd < 0 && errno != ENXIO)
		return file_failure(path, err);
	if (*fd >= 0 && fstat(*fd, &status) == 0 && S_ISREG(status.st_mode))
		return true;
	return error_set(err, ERR_FILE_ERROR, "%.300s is not a regular file", path);
}

bool jail_read_file(struct jail *jail, const char *path, size_t max_bytes, struct buffer *content,
		    bool *truncated, struct error *err)
{
	OWNED(file_user) struct file_user user = file_user_switch(jail);
	OWNED(fd) int fd = -1;
	const size_t chunk = 1 << 16;
	char beyond;

	/* The witness takes a new access time for a read by the workload. */
	if (!open_regular(jail, path, O_RDONLY | O_NOATIME, &fd, err))
		return false;
	for (ssize_t got = 1; got > 0 && max_bytes > 0; max_bytes -= (size_t)got) {
		size_t wanted = max_bytes < chunk ? max_bytes : chunk;

		got = read(fd, buffer_reserve(content, wanted), wanted);
		if (got < 0)
			return file_failure(path, err);
		buffer_commit(content, (size_t)got);
	}
	*truncated = max_bytes == 0 && read(fd, &beyond, 1) == 1;
	return true;
}

bool jail_write_file(struct jail *jail, const char *path, const void *content, size_t size,
		     struct error *err)
{
	OWNED(file_user) struct file_user user = file_user_switch(jail);
	OWNED(fd) int fd = -1;

	if (!open_regular(jail, path, O_WRONLY | O_CREAT, &fd, err))
		return false;

	/* The room is taken first, so that a full workspace leaves the old content whole. */
	if ((size > 0 && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)size) < 0 &&
	     errno == ENOSPC) ||
	    !file_write_all(fd, content, size) || ftruncate(fd, (off_t)size) < 0)
		return file_failure(path, err);
	return true;
}

bool jail_write_entry(struct jail *jail, const struct tree_entry *file, struct error *err)
{
	if (!jail_write_file(jail, file->path, file->content.data, file->content.length, err))
		return false;

	OWNED(file_user) struct file_user user = file_user_switch(jail);
	OWNED(fd) int fd = -1;

	return open_regular(jail, file->path, O_WRONLY, &fd, err) &&
	       (fchmod(fd, file->mode & 0777) == 0 || file_failure(file->path, err));
}

bool jail_list(struct jail *jail, const char *path, size_t max_bytes, struct buffer *listing,
	       bool *truncated, struct error *err)
{
	OWNED(file_user) struct file_user user = file_user_switch(jail);
	OWNED(names) struct names names = { 0 };
	OWNED(str) char *resolved = NULL;
	size_t start = listing->length;

	if (!jail_resolve(jail, path, &resolved, err))
		return false;

	OWNED(fd)
	int folder = open_beneath(jail->slots[SLOT_WORKSPACE], resolved, O_RDONLY | O_DIRECTORY, 0);

	if (folder < 0 || !file_list(folder, ".", &names, err))
		return file_failure(path, err);
	*truncated = false;
	for (size_t i = 0; i < names.count && !*truncated; i++) {
		size_t before = listing->length;
		struct stat status;
		bool is_folder =
			fstatat(folder, names.items[i], &status, AT_SYMLINK_NOFOLLOW) == 0 &&
			S_ISDIR(status.st_mode);

		buffer_printf(listing, "%s%s\n", names.items[i], is_folder ? "/" : "");
		*truncated = listing->length - start > max_bytes;
		if (*truncated)
			buffer_truncate(listing, before);
	}
	return true;
}
