/*
 * The check of the mounts. It believes the kernel's list, and not our own system calls.
 *
 * It shares no code with root.c, and goes by another column of the layout: root.c mounts by a row's
 * kind, while here a mount may be writable only by the access that Landlock gives too. So a
 * writable mount that Landlock's rules do not expect fails the launch.
 */
#include <limits.h>
#include <string.h>

#include "cage/native/launcher/launcher.h"

struct mount {
	const char *path;
	const char *type;
	const char *options;
};

static bool equal(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

static bool is_within(const char *path, const char *folder)
{
	size_t length = strlen(folder);

	return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

/* Spelled out here, so that not even a wrong row can make these writable. */
static bool is_system_path(const char *path)
{
	return equal(path, "/") || is_within(path, "/usr") || is_within(path, "/cage") ||
	       strncmp(path, "/lib", strlen("/lib")) == 0;
}

/* What is writable must also be of a type that holds nothing of the host's. */
static bool lets_write(const struct launch *launch, const struct layout_row *row,
		       const struct mount *mount)
{
	if (row->kind == LAYOUT_PROC)
		return launch->setup.for_gvisor && equal(mount->type, "proc");
	if (row->kind == LAYOUT_TERMINALS)
		return equal(mount->type, "devpts");
	return row->access == ACCESS_OWN &&
	       (equal(mount->type, "tmpfs") ||
		(row->kind == LAYOUT_WORKSPACE && equal(mount->type, "overlay")));
}

static bool has_devices(const struct layout_row *row)
{
	return row->kind == LAYOUT_DEVICE || row->kind == LAYOUT_TERMINALS;
}

static bool needs_mount(const struct layout_row *row)
{
	return row->access == ACCESS_OWN || has_devices(row) || row->kind == LAYOUT_ROOT ||
	       row->kind == LAYOUT_PROC;
}

/* Sets `mounted` for each row at the mount's path. */
static void check_mount(const struct launch *launch, const struct mount *mount, bool *mounted)
{
	bool writable = strncmp(mount->options, "ro,", strlen("ro,")) != 0;
	bool may_write = false;
	bool may_have_devices = false;

	for (size_t i = 0; i < launch->row_count; i++) {
		const struct layout_row *row = &launch->rows[i];

		if (!equal(row->path, mount->path))
			continue;
		mounted[i] = true;
		may_write |= lets_write(launch, row, mount);
		may_have_devices |= has_devices(row);
	}
	if (writable && (!may_write || is_system_path(mount->path)))
		fail("the mount at %s is not read-only", mount->path);
	if (!strstr(mount->options, ",nosuid") ||
	    (!may_have_devices && !strstr(mount->options, ",nodev")))
		fail("the mount at %s lacks nosuid or nodev", mount->path);
}

static struct mount parse_mount(char *line)
{
	struct mount mount;

	(void)strsep(&line, " "); /* the source */
	mount.path = strsep(&line, " ");
	mount.type = strsep(&line, " ");
	mount.options = strsep(&line, " ");
	if (!line)
		fail("cannot make sense of the mount table");
	return mount;
}

void check_mount_list(const struct launch *launch, FILE *list)
{
	static char line[4 * PATH_MAX];
	bool mounted[MAX_ROWS] = { false };

	while (fgets(line, sizeof(line), list)) {
		struct mount mount = parse_mount(line);

		check_mount(launch, &mount, mounted);
	}
	if (ferror(list))
		fail("cannot read the mount table: %m");
	for (size_t i = 0; i < launch->row_count; i++)
		if (needs_mount(&launch->rows[i]) && !mounted[i])
			fail("nothing is mounted at %s", launch->rows[i].path);
}

void check_mounts(const struct launch *launch)
{
	if (!protects(launch, MOUNT_CHECK) || !protects(launch, PRIVATE_ROOT))
		return;

	FILE *list = fopen("/proc/self/mounts", "re");

	if (!list)
		fail("cannot read the mount table: %m");
	check_mount_list(launch, list);
	(void)fclose(list);
}
