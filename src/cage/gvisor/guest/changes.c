/*
 * What the workload has changed in the system. Only the upper layer is walked, and it is held
 * against the system as it started. No command can reach either but through its own root.
 */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cage/gvisor/guest/guest.h"

#define CHUNK_BYTES (64 * 1024)

struct listing {
	int file;
	size_t count, bytes;
	bool is_cut;
};

/* The same place in another tree. The text lasts until the next call. */
static char *moved(const char *path, const char *from, const char *to)
{
	static char there[PATH_MAX + sizeof(STAGE_START)];

	(void)snprintf(there, sizeof(there), "%s%s", to, path + strlen(from));
	return there;
}

/* Some is kept for the end. */
static bool has_room(const struct listing *listing)
{
	return listing->count <= GUEST_MAX_CHANGES &&
	       listing->bytes + 2 * sizeof(struct guest_entry) <= GUEST_MAX_CHANGES_BYTES;
}

/* Returns false once the list is full. */
static bool add(struct listing *listing, const char *path, const struct stat *status,
		uint32_t flags)
{
	struct guest_entry entry = entries_describe(status);

	entry.flags = flags;
	listing->bytes += sizeof(entry) + strlen(path) + 1;
	listing->count++;
	return has_room(listing) && entries_write(listing->file, entry, path);
}

static ssize_t read_content(const char *path, bool is_link, int fd, char *chunk)
{
	return is_link ? readlink(path, chunk, CHUNK_BYTES) : read(fd, chunk, CHUNK_BYTES);
}

static bool same_content(const char *one, const char *other, bool is_link)
{
	char chunks[2][CHUNK_BYTES];
	const int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
	int fds[] = { open(one, flags), open(other, flags) };
	ssize_t size;
	bool same;

	do {
		size = read_content(one, is_link, fds[0], chunks[0]);
		same = size >= 0 && read_content(other, is_link, fds[1], chunks[1]) == size &&
		       memcmp(chunks[0], chunks[1], (size_t)size) == 0;
	} while (same && size > 0 && !is_link);
	(void)close(fds[0]);
	(void)close(fds[1]);
	return same;
}

/* An overlay copies a file up as soon as it is opened for writing, and each folder above it. */
static bool is_unchanged(const char *path, const struct stat *now, const struct stat *was)
{
	if (now->st_mode != was->st_mode || now->st_uid != was->st_uid ||
	    now->st_gid != was->st_gid)
		return false;
	if (!S_ISREG(now->st_mode) && !S_ISLNK(now->st_mode))
		return now->st_rdev == was->st_rdev;
	return now->st_size == was->st_size &&
	       same_content(path, moved(path, STAGE_LAYER, STAGE_START), S_ISLNK(now->st_mode));
}

/* What cannot be looked at must not pass for absent. */
static bool is_there(const char *path, struct stat *status, struct listing *listing)
{
	if (lstat(path, status) == 0)
		return true;
	listing->is_cut |= errno != ENOENT;
	return false;
}

static bool is_whiteout(const struct stat *status)
{
	return S_ISCHR(status->st_mode) && status->st_rdev == 0;
}

/* Whiteouts would not tell of a folder that was removed and made anew. */
static bool visit_start(char *path, int depth, void *context)
{
	struct stat status;

	(void)depth;
	if (is_there(moved(path, STAGE_START, STAGE_ROOT), &status, context) ||
	    !is_there(path, &status, context))
		return true;
	return add(context, path + strlen(STAGE_START), &status, ENTRY_EXISTED | ENTRY_GONE);
}

static bool visit_new(char *path, int depth, void *context);
static bool visit_layer(char *path, int depth, void *context);

/* Only a full list ends the walk. What is nested too deep is left out, and the rest goes on. */
static bool descend(char *path, int depth, visit_fn *visit, struct listing *listing)
{
	if (depth >= GUEST_MAX_DEPTH || !entries_each(path, depth, visit, listing))
		listing->is_cut = true;
	return has_room(listing);
}

static bool visit_new(char *path, int depth, void *context)
{
	struct stat now;

	if (!is_there(path, &now, context) || is_whiteout(&now))
		return true;
	return add(context, path + strlen(STAGE_LAYER), &now, 0) &&
	       (!S_ISDIR(now.st_mode) || descend(path, depth, visit_new, context));
}

static bool visit_layer(char *path, int depth, void *context)
{
	char start[PATH_MAX + sizeof(STAGE_START)];
	struct stat now, was;

	if (!is_there(path, &now, context) || is_whiteout(&now))
		return true;
	(void)snprintf(start, sizeof(start), "%s", moved(path, STAGE_LAYER, STAGE_START));
	if (!is_there(start, &was, context))
		return visit_new(path, depth, context);
	if (!is_unchanged(path, &now, &was) &&
	    !add(context, depth > 0 ? path + strlen(STAGE_LAYER) : "/", &now, ENTRY_EXISTED))
		return false;
	if (!S_ISDIR(now.st_mode))
		return true;
	if (!S_ISDIR(was.st_mode))
		return descend(path, depth, visit_new, context);
	return descend(start, depth, visit_start, context) &&
	       descend(path, depth, visit_layer, context);
}

bool changes_list(int file)
{
	struct listing listing = { file };
	char path[PATH_MAX] = STAGE_LAYER;
	bool is_whole = visit_layer(path, 0, &listing) && !listing.is_cut;
	const struct guest_entry end = { .kind = ENTRY_END, .flags = is_whole ? 0 : ENTRY_CUT };

	return entries_write(file, end, "") || entries_fail("/");
}
