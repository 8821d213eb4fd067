#include "cage/image/unpack/place.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "cage/image/codes.h"
#include "cage/image/layout.h"

static bool failed(const char *action, struct error *err)
{
	bool is_archives_fault = errno == ENAMETOOLONG || errno == ENOTEMPTY || errno == EMLINK;

	return error_set(err, is_archives_fault ? ERR_BAD_ARCHIVE : ERR_IO, "cannot %s: %m",
			 action);
}

/* Appends the parts of `path`. A ".." takes one off, stopping at the root, and gives false. */
static bool add_parts(struct names *parts, const char *path)
{
	OWNED(str) char *copy = string_copy(path);
	bool only_down = true;

	for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
		if (string_is(part, "..")) {
			only_down = false;
			if (parts->count)
				free(parts->items[--parts->count]);
		} else if (part[0] && !string_is(part, ".")) {
			names_add(parts, string_copy(part));
		}
	}
	return only_down;
}

static bool check_length(const char *path, struct error *err)
{
	return strlen(path) < PATH_MAX ||
	       error_set(err, ERR_TOO_LARGE, "a path is longer than %d bytes", PATH_MAX - 1);
}

static bool descend(struct place *place, const char *name, struct error *err)
{
	const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
	int inner = openat(place->folder, name, flags);

	if (inner < 0 && errno == ENOENT && mkdirat(place->folder, name, PLACE_MODE_KEPT) == 0)
		inner = openat(place->folder, name, flags);
	if (inner < 0 && (errno == ENOTDIR || errno == ELOOP))
		return error_set(err, ERR_BAD_ARCHIVE,
				 "the path goes through '%s', which is a link or a file", name);
	if (inner < 0)
		return failed("make a folder", err);
	drop_fd(&place->folder);
	place->folder = inner;
	return true;
}

bool place_parse(struct place *place, const char *path, struct error *err)
{
	if (!check_length(path, err))
		return false;
	if (!add_parts(&place->parts, path))
		return error_set(err, ERR_BAD_ARCHIVE, "the path has '..' in it");
	if (place->parts.count > IMAGE_MAX_DEPTH)
		return error_set(err, ERR_TOO_LARGE, "folders nest more than %d deep",
				 IMAGE_MAX_DEPTH);
	place->name = place->parts.count ? place->parts.items[place->parts.count - 1] : NULL;
	return true;
}

bool place_descend(struct place *place, struct error *err)
{
	place->folder = open(".", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (place->folder < 0)
		return failed("open the root", err);
	for (size_t i = 0; i + 1 < place->parts.count; i++)
		if (!descend(place, place->parts.items[i], err))
			return false;
	return true;
}

bool place_open(struct place *place, const char *path, struct error *err)
{
	return place_parse(place, path, err) && place_descend(place, err);
}

void drop_entry_place(struct place *place)
{
	names_free(&place->parts);
	drop_fd(&place->folder);
}

static bool clear(const struct place *place, struct error *err)
{
	if (!place->name)
		return error_set(err, ERR_BAD_ARCHIVE, "the root itself is not a folder");
	if (unlinkat(place->folder, place->name, 0) == 0 || errno == ENOENT ||
	    (errno == EISDIR && unlinkat(place->folder, place->name, AT_REMOVEDIR) == 0))
		return true;
	return failed("replace the earlier entry", err);
}

static mode_t kind_at(const struct place *place)
{
	struct stat status;

	if (!place->name || fstatat(place->folder, place->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return 0;
	return status.st_mode & S_IFMT;
}

bool place_folder(const struct place *place, mode_t mode, struct error *err)
{
	mode_t kept = (mode & PLACE_MODE_KEPT) | S_IRWXU;

	if (!place->name)
		return true;
	if (kind_at(place) == S_IFDIR)
		return fchmodat(place->folder, place->name, kept, 0) == 0 ||
		       failed("set the mode", err);
	return clear(place, err) &&
	       (mkdirat(place->folder, place->name, kept) == 0 || failed("make the folder", err));
}

bool place_file(const struct place *place, mode_t mode, int *fd, struct error *err)
{
	if (!clear(place, err))
		return false;
	*fd = openat(place->folder, place->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
		     (mode & PLACE_MODE_KEPT) | S_IRUSR);
	return *fd >= 0 || failed("create the file", err);
}

/* What `target` names, seen from `place` with the current folder as the root. */
static void find_destination(const struct place *place, const char *target, struct names *parts)
{
	for (size_t i = 0; target[0] != '/' && i + 1 < place->parts.count; i++)
		names_add(parts, string_copy(place->parts.items[i]));
	(void)add_parts(parts, target);
}

static bool link_to(const struct place *place, const struct names *destination, struct error *err)
{
	OWNED(buffer) struct buffer way = { 0 };
	size_t shared = 0;

	if (!clear(place, err))
		return false;
	while (shared + 1 < place->parts.count && shared < destination->count &&
	       string_is(place->parts.items[shared], destination->items[shared]))
		shared++;
	for (size_t i = shared; i + 1 < place->parts.count; i++)
		buffer_add_text(&way, "/..");
	for (size_t i = shared; i < destination->count; i++)
		buffer_printf(&way, "/%s", destination->items[i]);
	return symlinkat(way.length ? way.data + 1 : ".", place->folder, place->name) == 0 ||
	       failed("make the link", err);
}

bool place_symlink(const struct place *place, const char *target, struct error *err)
{
	OWNED(names) struct names destination = { 0 };

	if (!check_length(target, err))
		return false;
	find_destination(place, target, &destination);
	return link_to(place, &destination, err);
}

/* A hard link would carry a relative target to another depth, so the link is made anew. */
static bool copy_symlink(const struct place *place, const struct place *original, struct error *err)
{
	OWNED(names) struct names destination = { 0 };
	char target[PATH_MAX + 1] = "";

	if (readlinkat(original->folder, original->name, target, PATH_MAX) < 0)
		return failed("read the link", err);
	find_destination(original, target, &destination);
	return link_to(place, &destination, err);
}

static bool is_same_path(const struct place *a, const struct place *b)
{
	for (size_t i = 0; i < a->parts.count && i < b->parts.count; i++)
		if (!string_is(a->parts.items[i], b->parts.items[i]))
			return false;
	return a->parts.count == b->parts.count;
}

bool place_hard_link(const struct place *place, const struct place *original, struct error *err)
{
	mode_t kind = kind_at(original);

	if (kind == S_IFLNK)
		return copy_symlink(place, original, err);
	if (kind != S_IFREG)
		return error_set(err, ERR_BAD_ARCHIVE, "it is a hard link to a folder");
	/* tar writes this for a file that it was given twice. */
	if (is_same_path(place, original))
		return true;
	return clear(place, err) &&
	       (linkat(original->folder, original->name, place->folder, place->name, 0) == 0 ||
		failed("make the hard link", err));
}
