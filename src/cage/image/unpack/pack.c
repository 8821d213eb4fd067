#include "cage/image/unpack/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/units.h"
#include "cage/image/layout.h"
#include "cage/image/owners.h"

struct packing {
	struct archive *archive;
	struct archive_entry_linkresolver *hard_links;
	struct image_owners owners; /* sorted by path */
	struct buffer path;
};

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct image_owner *)a)->path, ((const struct image_owner *)b)->path);
}

static bool cannot_read(const struct packing *packing, struct error *err)
{
	return error_set(err, ERR_IO, "cannot read %s: %m", packing->path.data);
}

static bool cannot_write(const struct packing *packing, struct error *err)
{
	return error_set(err, ERR_IO, "cannot pack it: %s",
			 archive_error_string(packing->archive) ?: "a file has changed");
}

static void drop_header(struct archive_entry **entry)
{
	archive_entry_free(*entry);
}

static struct archive_entry *describe(const struct packing *packing, const struct stat *status,
				      const char *target)
{
	const struct image_owner copy = { packing->path.data, 0, 0, status->st_mode & 07777, NULL };
	const struct image_owner *listed =
		packing->owners.count ? bsearch(&copy, packing->owners.items, packing->owners.count,
						sizeof(copy), compare_paths)
				      : NULL;
	const struct image_owner *owner = listed ?: &copy;
	struct archive_entry *entry = archive_entry_new();

	if (!entry)
		abort();
	archive_entry_copy_stat(entry, status);
	archive_entry_copy_pathname(entry, owner->path + 1);
	archive_entry_set_perm(entry, owner->mode);
	archive_entry_set_uid(entry, owner->uid);
	archive_entry_set_gid(entry, owner->gid);
	if (S_ISLNK(status->st_mode))
		archive_entry_copy_symlink(entry, owner->link ?: target);
	return entry;
}

static bool add_content(struct packing *packing, int dir, const char *name, struct error *err)
{
	OWNED(fd) int fd = openat(dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	static char block[64 * KIB];
	ssize_t got = -1;

	while (fd >= 0 && (got = read(fd, block, sizeof(block))) > 0)
		if (archive_write_data(packing->archive, block, (size_t)got) != got)
			return cannot_write(packing, err);
	return got == 0 || cannot_read(packing, err);
}

static bool add_entries(struct packing *packing, int dir, size_t depth, struct error *err);

static bool add_entry(struct packing *packing, int dir, const char *name, size_t depth,
		      struct error *err)
{
	char target[PATH_MAX + 1] = "";
	struct archive_entry *deferred = NULL;
	struct stat status;

	if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (S_ISLNK(status.st_mode) && readlinkat(dir, name, target, PATH_MAX) < 0))
		return cannot_read(packing, err);
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode))
		return true;

	OWNED(header) struct archive_entry *entry = describe(packing, &status, target);

	archive_entry_linkify(packing->hard_links, &entry, &deferred);
	if (archive_write_header(packing->archive, entry) < ARCHIVE_WARN)
		return cannot_write(packing, err);
	if (S_ISREG(status.st_mode) && !archive_entry_hardlink(entry))
		return add_content(packing, dir, name, err);
	/* A root that also serves as a chroot has the kernel's endless files mounted here. */
	if (!S_ISDIR(status.st_mode) || string_is(packing->path.data, "/proc") ||
	    string_is(packing->path.data, "/sys"))
		return true;

	OWNED(fd) int folder = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return folder < 0 ? cannot_read(packing, err)
			  : add_entries(packing, folder, depth + 1, err);
}

static bool add_entries(struct packing *packing, int dir, size_t depth, struct error *err)
{
	OWNED(names) struct names names = { 0 };
	size_t parent_length = packing->path.length;

	if (!file_list(dir, ".", &names, err))
		return false;
	if (names.count && depth >= IMAGE_MAX_DEPTH)
		return error_set(err, ERR_TOO_LARGE, "folders nest more than %d deep",
				 IMAGE_MAX_DEPTH);
	for (size_t i = 0; i < names.count; i++) {
		buffer_printf(&packing->path, "/%s", names.items[i]);
		if (!add_entry(packing, dir, names.items[i], depth, err))
			return false;
		buffer_truncate(&packing->path, parent_length);
	}
	return true;
}

static void drop_packing(struct packing *packing)
{
	(void)archive_write_free(packing->archive);
	archive_entry_linkresolver_free(packing->hard_links);
	drop_image_owners(&packing->owners);
	buffer_free(&packing->path);
}

bool pack_image(const char *folder, int fd, struct error *err)
{
	OWNED(packing)
	struct packing packing = { .archive = archive_write_new(),
				   .hard_links = archive_entry_linkresolver_new() };
	OWNED(str) char *inner = path_join(folder, IMAGE_ROOT);
	const char *root = file_is_folder(AT_FDCWD, inner) ? inner : folder;
	OWNED(fd) int dir = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (!packing.archive || !packing.hard_links)
		abort();
	if (dir < 0)
		return error_set(err, ERR_IO, "cannot open %s: %m", root);
	if (!image_read_owners(folder, &packing.owners, err))
		return false;
	if (packing.owners.count)
		qsort(packing.owners.items, packing.owners.count, sizeof(*packing.owners.items),
		      compare_paths);
	archive_entry_linkresolver_set_strategy(packing.hard_links, ARCHIVE_FORMAT_TAR_GNUTAR);
	if (archive_write_set_format_gnutar(packing.archive) != ARCHIVE_OK ||
	    archive_write_open_fd(packing.archive, fd) != ARCHIVE_OK)
		return cannot_write(&packing, err);
	return add_entries(&packing, dir, 0, err) &&
	       (archive_write_close(packing.archive) == ARCHIVE_OK || cannot_write(&packing, err));
}
