/* Files into the guest and out of it, as the entries of protocol.h. */
#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cage/gvisor/guest/guest.h"

#define CHUNK_BYTES (256 * 1024)
#define NAMES_BYTES 2048
#define ALL_MODE_BITS 07777

char entries_failed_at[PATH_MAX];

bool entries_fail(const char *path)
{
	int cause = errno;

	(void)snprintf(entries_failed_at, sizeof(entries_failed_at), "%s", path);
	errno = cause;
	return false;
}

static void close_quietly(int fd)
{
	int cause = errno;

	(void)close(fd);
	errno = cause;
}

static bool write_all(int fd, const char *bytes, size_t size)
{
	for (ssize_t done; size > 0; bytes += done, size -= (size_t)done)
		if ((done = write(fd, bytes, size)) < 0)
			return false;
	return true;
}

static bool copy_bytes(int from, int to, uint64_t size)
{
	char chunk[CHUNK_BYTES];

	for (ssize_t got; size > 0; size -= (uint64_t)got) {
		errno = ENODATA; /* it has shrunk */
		got = read(from, chunk, size < sizeof(chunk) ? size : sizeof(chunk));
		if (got <= 0 || !write_all(to, chunk, (size_t)got))
			return false;
	}
	return true;
}

static bool visit_name(char *path, const char *name, int depth, visit_fn *visit, void *context)
{
	size_t length = strlen(path);

	if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
		return true;

	int added = snprintf(path + length, PATH_MAX - length, "/%s", name);

	errno = ENAMETOOLONG;

	bool ok = length + (size_t)added < PATH_MAX ? visit(path, depth, context)
						    : entries_fail(path);

	path[length] = '\0';
	return ok;
}

/* Not opendir, which maps memory for each folder. Under gVisor that costs more than all the rest.
 */
bool entries_each(char *path, int depth, visit_fn *visit, void *context)
{
	_Alignas(struct dirent) char names[NAMES_BYTES];
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	long size = 0;
	bool ok = true;

	while (ok && folder >= 0 &&
	       (size = syscall(SYS_getdents64, folder, names, sizeof(names))) > 0) {
		for (const char *next = names; ok && next < names + size;) {
			unsigned short length;

			memcpy(&length, next + offsetof(struct dirent, d_reclen), sizeof(length));
			ok = visit_name(path, next + offsetof(struct dirent, d_name), depth + 1,
					visit, context);
			next += length;
		}
	}
	close_quietly(folder);
	return ok && ((folder >= 0 && size == 0) || entries_fail(path));
}

static bool visit_from(const char *top, visit_fn *visit, void *context)
{
	char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), "%s", top);
	return visit(path, 0, context);
}

/* A mount point is emptied, and stays. */
static bool remove_one(char *path, int depth, void *context)
{
	struct stat status;

	if (lstat(path, &status) < 0)
		return errno == ENOENT || entries_fail(path);
	if (!S_ISDIR(status.st_mode))
		return unlink(path) == 0 || entries_fail(path);
	return entries_each(path, depth, remove_one, context) &&
	       (rmdir(path) == 0 || (errno == EBUSY && depth == 0) || entries_fail(path));
}

bool entries_clear(const char *path)
{
	return visit_from(path, remove_one, NULL);
}

bool entries_make_folders(const char *path)
{
	char folder[PATH_MAX];
	struct stat status;

	(void)snprintf(folder, sizeof(folder), "%s", path);
	for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		if (stat(folder, &status) < 0 && mkdir(folder, 0755) < 0)
			return entries_fail(folder);
	}
	return true;
}

/* The owner first, since that clears the setuid bit. */
static bool set_attributes(const struct guest_entry *entry, const char *path)
{
	struct stat now;

	if (lstat(path, &now) < 0)
		return errno == ENOENT || errno == ENOTDIR || entries_fail(path);

	bool given = entry->flags & ENTRY_OWNED &&
		     (now.st_uid != entry->uid || now.st_gid != entry->gid);

	if (given && lchown(path, entry->uid, entry->gid) < 0)
		return entries_fail(path);
	if (S_ISLNK(now.st_mode) || (!given && (now.st_mode & ALL_MODE_BITS) == entry->mode))
		return true;
	return chmod(path, entry->mode) == 0 || entries_fail(path);
}

/* Takes the entry's content from `file`, or from `target` for a link. */
static bool make_entry(const struct guest_entry *entry, const char *path, int file,
		       const char *target)
{
	int fresh = entry->flags & ENTRY_APPENDS ? O_APPEND : O_EXCL;

	if (entry->kind == ENTRY_FOLDER)
		return mkdir(path, entry->mode) == 0 || errno == EEXIST;
	if (entry->kind == ENTRY_LINK)
		return symlink(target, path) == 0;

	int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | fresh, entry->mode);
	bool ok = fd >= 0 && copy_bytes(file, fd, entry->content_size);

	close_quietly(fd);
	return ok;
}

static bool apply_one(const struct guest_entry *entry, const char *path, int file)
{
	char target[PATH_MAX] = "";
	struct stat status;

	if (entry->kind == ENTRY_OWNER)
		return set_attributes(entry, path);

	bool exists = lstat(path, &status) == 0;
	bool stays = entry->flags & ENTRY_APPENDS ||
		     (exists && entry->kind == ENTRY_FOLDER && S_ISDIR(status.st_mode));

	if (exists && entry->flags & ENTRY_IF_NEW)
		return lseek(file, (off_t)entry->content_size, SEEK_CUR) >= 0;
	errno = ENAMETOOLONG;
	if (entry->kind == ENTRY_LINK &&
	    (entry->content_size >= sizeof(target) ||
	     read(file, target, entry->content_size) != (ssize_t)entry->content_size))
		return entries_fail(path);
	if (exists ? !stays && !entries_clear(path) : !entries_make_folders(path))
		return false;
	return make_entry(entry, path, file, target) ? set_attributes(entry, path)
						     : entries_fail(path);
}

bool entries_apply(int file)
{
	struct guest_entry entry;
	char path[PATH_MAX];

	while (read(file, &entry, sizeof(entry)) == sizeof(entry)) {
		errno = ENAMETOOLONG;
		if (entry.path_size > sizeof(path) ||
		    read(file, path, entry.path_size) != (ssize_t)entry.path_size)
			return entries_fail("an entry");
		if (!apply_one(&entry, path, file))
			return false;
	}
	return true;
}

struct guest_entry entries_describe(const struct stat *status)
{
	struct guest_entry entry = { .kind = ENTRY_OTHER,
				     .mode = status->st_mode & ALL_MODE_BITS,
				     .uid = status->st_uid,
				     .gid = status->st_gid };

	if (S_ISDIR(status->st_mode)) {
		entry.kind = ENTRY_FOLDER;
	} else if (S_ISREG(status->st_mode) || S_ISLNK(status->st_mode)) {
		entry.kind = S_ISREG(status->st_mode) ? ENTRY_FILE : ENTRY_LINK;
		entry.size = (uint64_t)status->st_size;
	}
	return entry;
}

bool entries_write(int file, struct guest_entry entry, const char *path)
{
	entry.path_size = (uint32_t)strlen(path) + 1;
	return write_all(file, (char *)&entry, sizeof(entry)) &&
	       write_all(file, path, entry.path_size);
}

/* A file or folder that is being read: its entry, and its content by one of the other two. */
struct source {
	struct guest_entry entry;
	int fd;
	char target[PATH_MAX];
};

static bool open_source(const char *path, struct source *source)
{
	struct stat status;

	if (lstat(path, &status) < 0)
		return false;
	*source = (struct source){ entries_describe(&status), -1 };
	source->entry.content_size = source->entry.size;
	if (source->entry.kind == ENTRY_LINK) {
		ssize_t size = readlink(path, source->target, sizeof(source->target) - 1);

		source->entry.content_size = (uint64_t)size;
		return size >= 0;
	}
	if (source->entry.kind == ENTRY_FILE)
		source->fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	return source->entry.kind != ENTRY_FILE || source->fd >= 0;
}

struct copy {
	size_t top_length;
	const char *to;
};

static bool copy_one(char *path, int depth, void *context)
{
	static struct source source;
	static char to[2 * PATH_MAX];
	const struct copy *copy = context;

	if (!open_source(path, &source))
		return entries_fail(path);
	(void)snprintf(to, sizeof(to), "%s%s", copy->to, path + copy->top_length);
	source.entry.flags = ENTRY_OWNED;

	bool ok = depth == 0 || source.entry.kind == ENTRY_OTHER ||
		  (make_entry(&source.entry, to, source.fd, source.target) &&
		   set_attributes(&source.entry, to));

	close_quietly(source.fd);
	if (!ok)
		return entries_fail(path);
	return source.entry.kind != ENTRY_FOLDER || entries_each(path, depth, copy_one, context);
}

bool entries_copy(const char *from, const char *to)
{
	return visit_from(from, copy_one, &(struct copy){ strlen(from), to });
}

struct gathering {
	size_t top_length;
	int file;
};

static bool gather_one(char *path, int depth, void *context)
{
	static struct source source;
	const struct gathering *gathering = context;
	const struct guest_entry *entry = &source.entry;
	int file = gathering->file;

	errno = ENAMETOOLONG;
	if (depth > GUEST_MAX_DEPTH || !open_source(path, &source))
		return entries_fail(path);

	bool ok = entries_write(file, *entry, depth == 0 ? "" : path + gathering->top_length + 1) &&
		  (entry->kind == ENTRY_LINK ? write_all(file, source.target, entry->content_size)
					     : copy_bytes(source.fd, file, entry->content_size));

	close_quietly(source.fd);
	if (!ok && errno == EPERM)
		errno = EFBIG; /* the broker has sealed the file at its size */
	if (!ok)
		return entries_fail(path);
	return entry->kind != ENTRY_FOLDER || entries_each(path, depth, gather_one, context);
}

bool entries_gather(int file, const char *path)
{
	struct stat status;

	if (lstat(path, &status) < 0 && errno == ENOENT)
		return true;
	return visit_from(path, gather_one, &(struct gathering){ strlen(path), file });
}
