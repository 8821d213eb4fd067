#include "cage/trees.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/units.h"
#include "cage/command.h"
#include "cage/file_user.h"
#include "cage/files.h"
#include "cage/gvisor/guest.h"

#define MAX_FOLDER_PATH 1024
#define MAX_HOLE_BYTES (16 * MIB)

static bool write_entry(int parent, const struct tree_entry *entry)
{
	const char *name = path_name(entry->path);

	if (entry->kind == TREE_DIRECTORY)
		return mkdirat(parent, name, (entry->mode & 0777) | S_IRWXU) == 0 ||
		       errno == EEXIST;
	if (entry->kind == TREE_LINK)
		return symlinkat(buffer_text(&entry->content), parent, name) == 0;
	if (entry->kind != TREE_FILE)
		return true;

	OWNED(fd)
	int fd = open_beneath(parent, name, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK,
			      entry->mode & 0777);

	return fd >= 0 && file_write_all(fd, entry->content.data, entry->content.length);
}

/* After the writing, which changes a folder's time. With one date, `ls -l` replays the same. */
static void set_dates(int folder, const struct tree *files)
{
	static const struct timespec new_year_2024[] = { { 1704067200, 0 }, { 1704067200, 0 } };

	for (size_t i = 0; i < files->count; i++)
		(void)utimensat(folder, files->entries[i].path, new_year_2024, AT_SYMLINK_NOFOLLOW);
	(void)futimens(folder, new_year_2024);
}

bool tree_write(const struct jail *jail, int folder, const struct tree *files, struct error *err)
{
	OWNED(file_user) struct file_user user = file_user_switch(jail);
	OWNED(str) char *parent_path = NULL;
	OWNED(fd) int parent = -1;
	mode_t mask = umask(0);
	bool ok = true;

	for (size_t i = 0; ok && i < files->count; i++) {
		const struct tree_entry *entry = &files->entries[i];
		OWNED(str) char *above = path_folder(entry->path);

		if (!string_is(above, parent_path)) {
			drop_fd(&parent);
			free(parent_path);
			parent_path = MOVE(above, NULL);
			parent = open_parent(folder, entry->path);
		}
		ok = (parent >= 0 && write_entry(parent, entry)) || file_failure(entry->path, err);
	}
	(void)umask(mask);
	if (ok)
		set_dates(folder, files);
	return ok;
}

static bool holds_anything(const struct tree *files, const struct tree_entry *entry)
{
	const struct tree_entry *next = entry + 1;

	if (entry->kind != TREE_DIRECTORY)
		return false;
	for (; next < files->entries + files->count && string_starts(next->path, entry->path);
	     next++)
		if (path_is_within(next->path, entry->path))
			return true;
	return false;
}

bool tree_needs(const struct tree *files, size_t index, bool in_layer)
{
	const struct tree_entry *entry = &files->entries[index];

	for (const struct tree_entry *at = entry;
	     at < files->entries + files->count && string_starts(at->path, entry->path); at++) {
		if (path_is_within(at->path, entry->path) &&
		    buffer_is_borrowed(&at->content) == in_layer && !holds_anything(files, at))
			return true;
		if (entry->kind != TREE_DIRECTORY)
			break;
	}
	return false;
}

/* A folder that is left alone here stays out of the upper layer, and is quick to collect. */
bool jail_populate(struct jail *jail, const struct tree *files, struct error *err)
{
	OWNED(tree) struct tree rest = { 0 };

	if (jail->slots[SLOT_CHANGES] < 0)
		return tree_write(jail, jail->slots[SLOT_WORKSPACE], files, err) &&
		       (!jail->guest || guest_settle_workspace(jail, err));
	for (size_t i = 0; i < files->count; i++)
		if (tree_needs(files, i, false))
			tree_add_tree(&rest, "", &(struct tree){ &files->entries[i], 1 }, "");
	jail->populated = files;
	return tree_write(jail, jail->slots[SLOT_WORKSPACE], &rest, err);
}

bool jail_populate_home(struct jail *jail, const struct tree *files, struct error *err)
{
	OWNED(fd) int home = open_scratch(jail, JAIL_HOME);

	if (home < 0)
		return file_failure(JAIL_HOME, err);
	jail->home_is_filled |= files->count > 0;
	return tree_write(jail, home, files, err) ||
	       (error_is(err, ERR_WORKSPACE_FULL) &&
		error_set(err, ERR_WORKSPACE_FULL, "it does not fit; raise limits.tmp"));
}

/*
 * Holes and hard links let a small workspace stand for any amount of content. Such files share an
 * allowance of their own, so they cannot crowd out the plain ones.
 */
struct collector {
	struct tree *tree;
	uint64_t plain_room;
	uint64_t inflated_room;
	const struct jail *workspace_of; /* NULL for a folder that is not the workspace */
};

static const char *reason_to_omit(struct collector *collector, const struct stat *status)
{
	uint64_t size = (uint64_t)status->st_size;
	uint64_t stored = (uint64_t)status->st_blocks * 512;
	bool inflated = size > stored || status->st_nlink > 1;
	uint64_t *room = inflated ? &collector->inflated_room : &collector->plain_room;

	if (size > stored + MAX_HOLE_BYTES)
		return "sparse";
	if (size > *room)
		return "over the size limit";
	*room -= size;
	return NULL;
}

static void collect_file(struct collector *collector, int folder, struct tree_entry *entry,
			 const struct stat *status)
{
	struct error ignored;

	entry->omitted = reason_to_omit(collector, status);
	if (!entry->omitted && status->st_size > 0) {
		OWNED(fd)
		int fd = open_beneath(folder, path_name(entry->path), O_RDONLY | O_NONBLOCK, 0);

		if (fd < 0 ||
		    !file_read_fd(fd, "", (size_t)status->st_size, &entry->content, &ignored))
			entry->omitted = "unreadable";
	}
	if (entry->omitted)
		entry->omitted_size = (uint64_t)status->st_size;
}

static const char *collect_folder(struct collector *collector, int folder, const char *path,
				  size_t depth);

static enum tree_kind kind_of(mode_t mode)
{
	if (S_ISREG(mode))
		return TREE_FILE;
	if (S_ISDIR(mode))
		return TREE_DIRECTORY;
	return S_ISLNK(mode) ? TREE_LINK : TREE_OTHER;
}

/* Through no link: a guest kernel is still there when stock is taken, and could put one in. */
static bool change_mode(int folder, const char *name, mode_t mode)
{
	OWNED(fd) int fd = open_beneath(folder, name, O_PATH, 0);
	OWNED(str) char *path = string_format("/proc/self/fd/%d", fd);

	return fd >= 0 && chmod(path, mode) == 0;
}

/* No command runs, so a name stays what it was. We own it, so we may lend ourselves access. */
static void collect_entry(struct collector *collector, int folder, const char *path, size_t depth)
{
	const char *name = path_name(path);
	size_t index = collector->tree->count;
	char target[PATH_MAX] = "";
	struct stat status = { 0 };
	bool known = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0;
	mode_t mode = status.st_mode & 07777;
	struct tree_entry *entry = tree_add(collector->tree, path, kind_of(status.st_mode), mode);
	mode_t needed = entry->kind == TREE_DIRECTORY ? S_IRUSR | S_IXUSR : S_IRUSR;
	bool lent = entry->kind <= TREE_DIRECTORY && (mode & needed) != needed &&
		    change_mode(folder, name, mode | needed);

	if (!known) {
		entry->omitted = "unreadable";
	} else if (entry->kind == TREE_FILE) {
		collect_file(collector, folder, entry, &status);
	} else if (entry->kind == TREE_LINK && readlinkat(folder, name, target, PATH_MAX - 1) > 0) {
		buffer_add_text(&entry->content, target);
	} else if (entry->kind == TREE_DIRECTORY) {
		OWNED(fd) int inner = open_beneath(folder, name, O_RDONLY | O_DIRECTORY, 0);
		const char *omitted = collect_folder(collector, inner, path, depth + 1);

		collector->tree->entries[index].omitted = omitted; /* `entry` has moved by now */
	}
	if (lent && !change_mode(folder, name, mode))
		collector->tree->entries[index].omitted = "unreadable";
}

/* What an overlay lists but its upper layer lacks is, with all that it holds, as it started. */
static bool collect_untouched(struct collector *collector, const char *path)
{
	const struct jail *jail = collector->workspace_of;
	const struct tree *start = jail->populated;
	struct tree_entry *entry = start ? tree_find(start, path) : NULL;
	struct stat status;

	if (!entry || fstatat(jail->slots[SLOT_CHANGES], path, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
	    errno != ENOENT)
		return false;
	for (; entry < start->entries + start->count && string_starts(entry->path, path); entry++)
		if (path_is_within(entry->path, path))
			tree_add_tree(collector->tree, "", &(struct tree){ entry, 1 }, "");
	return true;
}

/* A jail that has ended has no mounts, but only the empty files and folders that they covered. */
static bool is_mount_point(int folder, const char *name)
{
	OWNED(fd) int fd = open_beneath(folder, name, O_RDONLY | O_NONBLOCK, 0);
	OWNED(names) struct names held = { 0 };
	struct error ignored;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return errno == EXDEV;
	return S_ISREG(status.st_mode) ? status.st_size == 0
				       : file_list(fd, ".", &held, &ignored) && held.count == 0;
}

/* The name is not enough: a workload can move the folder above a mount, and use the name itself. */
static bool is_mounted(const struct jail *jail, int folder, const char *path)
{
	for (size_t i = 0; i < jail->mounted.count; i++)
		if (string_is(jail->mounted.items[i], path))
			return is_mount_point(folder, path_name(path));
	return false;
}

/* Returns why the folder's content was left out, or NULL. */
static const char *collect_folder(struct collector *collector, int folder, const char *path,
				  size_t depth)
{
	OWNED(names) struct names names = { 0 };
	struct error ignored;

	if (folder < 0 || !file_list(folder, ".", &names, &ignored))
		return "unreadable";
	if (names.count > 0 && (depth >= TREE_DEPTH_LIMIT || strlen(path) > MAX_FOLDER_PATH))
		return "nested too deep";
	for (size_t i = 0; i < names.count; i++) {
		OWNED(str) char *inner = path_join(path, names.items[i]);

		if (!collector->workspace_of ||
		    (!is_mounted(collector->workspace_of, folder, inner) &&
		     !collect_untouched(collector, inner)))
			collect_entry(collector, folder, inner, depth);
	}
	return NULL;
}

/* `scratch` is NULL for the workspace. The paths start with `top`. */
static bool collect(const struct jail *jail, const struct layout_row *scratch, const char *top,
		    struct tree *files, struct error *err)
{
	OWNED(fd) int opened = scratch ? open_scratch(jail, scratch->path) : -1;
	OWNED(file_user) struct file_user user = file_user_switch(jail);
	int folder = scratch ? opened : jail->slots[SLOT_WORKSPACE];
	uint64_t room = scratch ? jail->limits.tmp_bytes
				: jail->limits.workspace_bytes + jail->limits.layer_bytes;
	struct collector collector = { files, room, room, scratch ? NULL : jail };

	(void)fchmod(folder, scratch ? scratch->mode : 0755);
	if (collect_folder(&collector, folder, top, 0))
		return error_set(err, ERR_IO, "cannot read %s: %m",
				 scratch ? scratch->path : "the workspace");
	tree_sort(files);
	return true;
}

bool jail_peek(struct jail *jail, struct tree *files, struct error *err)
{
	return collect(jail, NULL, "", files, err);
}

bool jail_collect(struct jail *jail, struct tree *files, struct error *err)
{
	jail_kill(jail);
	return collect(jail, NULL, "", files, err);
}

bool jail_take_stock(struct jail *jail, struct tree *workspace, struct tree *home,
		     struct tree *temporary, struct error *err)
{
	if (!commands_clear(jail, err) || !collect(jail, NULL, "", workspace, err))
		return false;
	for (size_t i = 0; i < layout_row_count && jail_is_alive(jail); i++) {
		const struct layout_row *row = &layout_rows[i];
		bool is_home = string_is(row->path, JAIL_HOME);

		if (row->kind == LAYOUT_SCRATCH &&
		    !collect(jail, row, is_home ? "" : row->path, is_home ? home : temporary, err))
			return false;
	}
	return true;
}
