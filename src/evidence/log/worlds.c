#include "evidence/log/worlds.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "evidence/layout.h"
#include "evidence/log/lines.h"
#include "evidence/log/listing.h"
#include "evidence/log/runs.h"

/* "K SIZE PATH" and its NUL. */
enum { HEADER_MAX = PATH_MAX + 32, SIZE_DIGITS_MAX = 12 };

char *worlds_path(const char *runs_dir, const char *digest)
{
	OWNED(str) char *name = string_format(WORLDS_FOLDER "/%s.tree", digest);

	return path_join(runs_dir, name);
}

static bool write_entries(int fd, const struct tree *tree)
{
	OWNED(buffer) struct buffer out = { 0 };

	for (size_t i = 0; i < tree->count; i++) {
		const struct tree_entry *entry = &tree->entries[i];
		char file_kind = entry->mode & S_IXUSR ? 'x' : 'f';

		if (entry->kind != TREE_FILE && entry->kind != TREE_LINK)
			continue;
		buffer_truncate(&out, 0);
		buffer_printf(&out, "%c %zu %s", entry->kind == TREE_LINK ? 'l' : file_kind,
			      entry->content.length, entry->path);
		buffer_add_char(&out, '\0');
		buffer_add(&out, entry->content.data, entry->content.length);
		buffer_add_char(&out, '\n');
		if (!file_write_all(fd, out.data, out.length))
			return false;
	}
	return true;
}

bool worlds_keep(const char *runs_dir, const struct tree *tree, const char *digest,
		 struct error *err)
{
	OWNED(str) char *path = worlds_path(runs_dir, digest);

	if (!runs_check_no_link(runs_dir, WORLDS_FOLDER, ERR_BAD_STORED_WORLD, err))
		return false;
	if (file_exists(AT_FDCWD, path))
		return true;

	OWNED(str) char *folder = path_folder(path);
	OWNED(str) char *draft = string_format("%s/.draft-XXXXXX", folder);

	if (!file_make_folders(AT_FDCWD, folder, 0777, err))
		return false;

	OWNED(fd) int fd = mkostemp(draft, O_CLOEXEC);

	/* Brokers that race here write the same bytes, so it does not matter whose rename is last.
	 */
	if (fd >= 0 && write_entries(fd, tree) && fchmod(fd, 0444) == 0 && fdatasync(fd) == 0 &&
	    rename(draft, path) == 0)
		return true;
	error_fill(err, ERR_RECORD_FAILED, "cannot write %s: %m", path);
	if (fd >= 0)
		(void)unlink(draft);
	return false;
}

struct stored_entry {
	char header[HEADER_MAX];
	const char *path;
	uint64_t size;
	off_t content_offset;
};

static bool read_header(int fd, off_t offset, struct stored_entry *entry)
{
	ssize_t count = pread(fd, entry->header, sizeof(entry->header), offset);
	const char *end = count > 0 ? memchr(entry->header, '\0', (size_t)count) : NULL;

	if (!end || strspn(entry->header, "fxl") != 1 || entry->header[1] != ' ')
		return false;

	const char *size = entry->header + 2;
	size_t digits = strspn(size, "0123456789");

	if (digits == 0 || digits > SIZE_DIGITS_MAX || (digits > 1 && *size == '0') ||
	    size[digits] != ' ')
		return false;
	entry->size = strtoull(size, NULL, 10);
	entry->path = size + digits + 1;
	entry->content_offset = offset + (end - entry->header) + 1;
	return tree_path_is_valid(entry->path);
}

static bool hash_entry(int fd, const struct stored_entry *entry, struct sha256_ctx *digest)
{
	uint64_t size = entry->size;
	struct hash content;
	char newline;

	if (lseek(fd, entry->content_offset, SEEK_SET) < 0 ||
	    !listing_hash_stream(fd, -1, &size, &content) || size != entry->size ||
	    read(fd, &newline, 1) != 1 || newline != '\n')
		return false;
	sha256_update(digest, 1, (const uint8_t *)entry->header);
	sha256_update(digest, strlen(entry->path) + 1, (const uint8_t *)entry->path);
	sha256_update(digest, sizeof(content.bytes), content.bytes);
	return true;
}

static bool load_entry(int fd, const struct stored_entry *entry, struct tree *tree)
{
	mode_t file_mode = entry->header[0] == 'x' ? 0755 : 0644;
	uint64_t start = (uint64_t)entry->content_offset;
	struct tree_entry *added = entry->header[0] == 'l'
					   ? tree_add(tree, entry->path, TREE_LINK, 0777)
					   : tree_add(tree, entry->path, TREE_FILE, file_mode);

	return lines_read_range(fd, start, start + entry->size, &added->content);
}

/* Without a tree it only hashes. */
static bool read_entries(int fd, struct tree *tree, struct hash *digest)
{
	OWNED(str) char *previous = string_copy("");
	off_t size = lseek(fd, 0, SEEK_END);
	struct sha256_ctx context;
	struct stored_entry entry;

	sha256_init(&context);
	for (off_t at = 0; at != size; at = entry.content_offset + (off_t)entry.size + 1) {
		if (!read_header(fd, at, &entry) || strcmp(entry.path, previous) <= 0 ||
		    !hash_entry(fd, &entry, &context))
			return false;
		if (tree) {
			tree_add_folders(tree, entry.path, previous);
			if (!load_entry(fd, &entry, tree))
				return false;
		}
		free(previous);
		previous = string_copy(entry.path);
	}
	*digest = hash_finish(&context);
	return true;
}

static bool read_world(const char *runs_dir, const char *digest, struct tree *tree,
		       struct error *err)
{
	struct hash wanted;
	struct hash found;

	if (!text_parse_hex(digest, strlen(digest), wanted.bytes, sizeof(wanted.bytes)))
		return error_set(err, ERR_BAD_STORED_WORLD, "the world's digest is malformed");
	if (!runs_check_no_link(runs_dir, WORLDS_FOLDER, ERR_BAD_STORED_WORLD, err))
		return false;

	OWNED(str) char *path = worlds_path(runs_dir, digest);
	OWNED(fd) int fd = lines_open_plain(AT_FDCWD, path);

	if (fd < 0)
		return error_set(err, ERR_BAD_STORED_WORLD, "the world's copy cannot be read: %m");
	if (!read_entries(fd, tree, &found) || !hash_equal(found, wanted))
		return error_set(err, ERR_BAD_STORED_WORLD, "the world's copy was changed");
	return true;
}

bool worlds_check(const char *runs_dir, const char *digest, struct error *err)
{
	return read_world(runs_dir, digest, NULL, err);
}

bool worlds_load(const char *runs_dir, const char *digest, struct tree *tree, struct error *err)
{
	OWNED(str) char *path = worlds_path(runs_dir, digest);

	if (!read_world(runs_dir, digest, tree, err))
		return error_wrap(err, "%s", path);
	tree_sort(tree);
	/* No real folder has this, and writing such a tree out would go through the link. */
	for (size_t i = 1; i < tree->count; i++)
		if (string_is(tree->entries[i - 1].path, tree->entries[i].path))
			return error_set(err, ERR_BAD_STORED_WORLD,
					 "%s: %s is both a folder and a file or link", path,
					 tree->entries[i].path);
	return true;
}
