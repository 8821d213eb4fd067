#include "base/file.h"

#include <dirent.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/hash.h"
#include "base/units.h"

#define CONFINED_OPEN_TRIES 1000

static bool too_large(const char *name, size_t max_bytes, struct error *err)
{
	return error_set(err, ERR_TOO_LARGE, "%s: larger than the limit of %s", name,
			 units_format_size((int64_t)max_bytes).text);
}

bool file_read_fd(int fd, const char *name, size_t max_bytes, struct buffer *out, struct error *err)
{
	struct stat status;
	size_t expected = 0;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		expected = (size_t)status.st_size;
	if (expected > max_bytes)
		return too_large(name, max_bytes, err);
	for (size_t total = 0;;) {
		/* One byte more than is expected shows the end, or that the file has grown. */
		size_t step = expected && total <= expected ? expected - total + 1 : 16 * KIB;
		ssize_t got = read(fd, buffer_reserve(out, step), step);

		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return error_set(err, ERR_UNREADABLE, "%s: %m", name);
		if (got == 0)
			return true;
		buffer_commit(out, (size_t)got);
		total += (size_t)got;
		if (total > max_bytes)
			return too_large(name, max_bytes, err);
	}
}

static bool cannot_open(const char *path, struct error *err)
{
	return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_UNREADABLE, "%s: %m", path);
}

bool file_read(int dir, const char *path, size_t max_bytes, struct buffer *out, struct error *err)
{
	OWNED(fd) int fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? cannot_open(path, err) : file_read_fd(fd, path, max_bytes, out, err);
}

/* The kernel gives up on a ".." if anything on the machine is renamed or mounted meanwhile. */
int file_open_confined(int dir, const char *path, uint64_t flags, uint64_t resolve)
{
	struct open_how how = { .flags = flags | O_CLOEXEC, .resolve = resolve };

	for (int tries = 1;; tries++) {
		int fd = (int)syscall(SYS_openat2, dir, path, &how, sizeof(how));

		if (fd >= 0 || errno != EAGAIN || tries == CONFINED_OPEN_TRIES)
			return fd;
	}
}

bool file_write_all(int fd, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		ssize_t wrote = write(fd, (const char *)bytes + done, length - done);

		if (wrote < 0 && errno != EINTR)
			return false;
		done += wrote < 0 ? 0 : (size_t)wrote;
	}
	return true;
}

bool file_create(int dir, const char *path, mode_t mode, const void *bytes, size_t length,
		 struct error *err)
{
	OWNED(fd) int fd = openat(dir, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);

	if (fd < 0)
		return error_set(err, ERR_IO, "cannot create %s: %m", path);
	/* NFS may report a full disk only when the file is closed. */
	if (fchmod(fd, mode) == 0 && file_write_all(fd, bytes, length) && close(MOVE(fd, -1)) == 0)
		return true;
	error_fill(err, ERR_IO, "cannot write %s: %m", path);
	(void)unlinkat(dir, path, 0);
	return false;
}

bool file_replace(int dir, const char *path, mode_t mode, const void *bytes, size_t length,
		  struct error *err)
{
	unsigned long long unique;

	random_bytes(&unique, sizeof(unique));
	OWNED(str) char *draft = string_format("%s.%llx.tmp", path, unique);

	if (!file_create(dir, draft, mode, bytes, length, err))
		return false;
	if (renameat(dir, draft, dir, path) == 0)
		return true;
	error_fill(err, ERR_IO, "cannot replace %s: %m", path);
	(void)unlinkat(dir, draft, 0);
	return false;
}

bool file_make_folders(int dir, const char *path, mode_t mode, struct error *err)
{
	if (mkdirat(dir, path, mode) == 0)
		return true;
	if (errno == ENOENT && strchr(path, '/')) {
		OWNED(str) char *parent = path_folder(path);

		if (!file_make_folders(dir, parent, mode, err))
			return false;
		if (mkdirat(dir, path, mode) == 0)
			return true;
	}
	error_fill(err, ERR_IO, "cannot make the folder %s: %m", path);
	return file_is_folder(dir, path);
}

void file_remove_all(int dir, const char *path)
{
	OWNED(names) struct names names = { 0 };
	struct error ignored;

	if (unlinkat(dir, path, 0) == 0 || errno != EISDIR)
		return;
	if (fchmodat(dir, path, 0700, 0) < 0 && errno == ENOENT)
		return;

	OWNED(fd) int folder = openat(dir, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder >= 0 && file_list(folder, ".", &names, &ignored))
		for (size_t i = 0; i < names.count; i++)
			file_remove_all(folder, names.items[i]);
	(void)unlinkat(dir, path, AT_REMOVEDIR);
}

bool file_exists(int dir, const char *path)
{
	struct stat status;

	return fstatat(dir, path, &status, AT_SYMLINK_NOFOLLOW) == 0;
}

bool file_is_folder(int dir, const char *path)
{
	struct stat status;

	return fstatat(dir, path, &status, 0) == 0 && S_ISDIR(status.st_mode);
}

void names_add(struct names *names, char *text)
{
	*ARRAY_PUSH(names->items, names->count) = text;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void names_sort(struct names *names)
{
	if (names->count)
		qsort(names->items, names->count, sizeof(*names->items), compare_names);
}

void names_free(struct names *names)
{
	for (size_t i = 0; i < names->count; i++)
		free(names->items[i]);
	free(names->items);
	*names = (struct names){ 0 };
}

bool file_list(int dir, const char *path, struct names *names, struct error *err)
{
	int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!stream) {
		drop_fd(&fd);
		return cannot_open(path, err);
	}
	while (errno = 0, (entry = readdir(stream)))
		if (!string_is(entry->d_name, ".") && !string_is(entry->d_name, ".."))
			names_add(names, string_copy(entry->d_name));

	bool ok = errno == 0 || cannot_open(path, err);

	(void)closedir(stream);
	names_sort(names);
	return ok;
}

char *path_join(const char *folder, const char *path)
{
	if (path[0] == '/' || !folder[0] || string_is(folder, "."))
		return string_copy(path);
	struct buffer joined = { 0 };

	buffer_add_text(&joined, folder);
	if (!string_ends(folder, "/"))
		buffer_add_char(&joined, '/');
	buffer_add_text(&joined, path);
	return buffer_take(&joined);
}

char *path_folder(const char *path)
{
	size_t length = strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	while (length > 0 && path[length - 1] != '/')
		length--;
	while (length > 1 && path[length - 1] == '/')
		length--;
	return length ? string_copy_bytes(path, length) : string_copy(".");
}

char *path_resolve(const char *path)
{
	char *whole = realpath(path, NULL);
	OWNED(str) char *trimmed = string_copy(path);

	for (size_t end = strlen(trimmed); end > 1 && trimmed[end - 1] == '/'; end--)
		trimmed[end - 1] = '\0';
	if (whole)
		return whole;
	if (string_is(trimmed, ".") || string_is(trimmed, "/"))
		return MOVE(trimmed, NULL);

	OWNED(str) char *folder = path_folder(trimmed);
	OWNED(str) char *parent = path_resolve(folder);
	const char *name = path_name(trimmed);

	if (string_is(name, ".."))
		return path_folder(parent);
	return string_is(name, ".") ? MOVE(parent, NULL) : path_join(parent, name);
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

bool path_is_within(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	while (length > 0 && folder[length - 1] == '/')
		length--;
	return strncmp(path, folder, length) == 0 && (path[length] == '\0' || path[length] == '/');
}
