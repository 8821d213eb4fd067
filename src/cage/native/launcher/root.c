/* The jail's file system: an empty tmpfs, filled with the layout's rows, then made the root. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/mount.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

/* The new root is put together over a folder that every host has, in our own namespace. */
#define STAGE "/dev"
#define DETACH 2 /* MNT_DETACH: its header clashes with linux/mount.h in some C libraries */

#define BYTES_PER_INODE 4096
#define SPARE_INODES 256
#define TERMINAL_OPTIONS "newinstance,ptmxmode=0666,mode=0620,max=64"

/* For each row that comes from the host: the detached copy of its source. */
static int source_trees[MAX_ROWS];

/* While we build, the new root is the current folder. */
static const char *staged(const char *path)
{
	return path + 1;
}

static int open_without_links(const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS };

	return (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
}

static void restrict_mount(const struct launch *launch, int fd, unsigned flags, uint64_t more)
{
	struct mount_attr attributes = { .attr_set = MOUNT_ATTR_NOSUID | more };

	if (protects(launch, READ_ONLY_MOUNTS))
		attributes.attr_set |= MOUNT_ATTR_RDONLY;
	must(syscall(SYS_mount_setattr, fd, "", AT_EMPTY_PATH | flags, &attributes,
		     sizeof(attributes)),
	     "make", "a mount read-only");
}

/* A detached, read-only copy of what is at `path`, with every mount beneath it. */
static int copy_tree(const struct launch *launch, const char *path, uint64_t more)
{
	const unsigned flags = AT_EMPTY_PATH | AT_RECURSIVE | OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC;
	int source = must(open_without_links(path), "open", path);
	int tree = must(syscall(SYS_open_tree, source, "", flags), "mount", path);

	(void)close(source);
	restrict_mount(launch, tree, AT_RECURSIVE, more);
	return tree;
}

void root_open_sources(const struct launch *launch)
{
	if (!has_own_mounts(launch))
		return;
	must(syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "make private", "/");
	for (size_t i = 0; i < launch->row_count; i++) {
		const struct layout_row *row = &launch->rows[i];

		if (row->kind == LAYOUT_DEVICE)
			source_trees[i] = copy_tree(launch, row->path, MOUNT_ATTR_NOEXEC);
		else if (launch->image_tree >= 0 && strcmp(row->path, RUNSC_IMAGE) == 0)
			source_trees[i] = launch->image_tree;
		else if (row->kind == LAYOUT_BIND || row->kind == LAYOUT_LAYER)
			source_trees[i] = copy_tree(launch, row->source, MOUNT_ATTR_NODEV);
	}
}

/* Opens `target` in the new root, making it and the folders above it. No link is followed. */
static int make_target(const char *target, mode_t type)
{
	char path[PATH_MAX];
	char *rest = path;
	int here = must(open(".", O_PATH | O_CLOEXEC), "open", "the new root");

	(void)snprintf(path, sizeof(path), "%s", staged(target));
	for (char *name; (name = strsep(&rest, "/"));) {
		bool is_folder = rest || type == S_IFDIR;
		int made = is_folder ? mkdirat(here, name, 0755)
				     : mknodat(here, name, S_IFREG | 0644, 0);
		int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC | (is_folder ? O_DIRECTORY : 0);

		if (made < 0 && errno != EEXIST)
			fail("cannot make %s in the jail: %m", target);

		int next = must(openat(here, name, flags), "make", target);

		(void)close(here);
		here = next;
	}
	return here;
}

static void attach(int tree, const char *target)
{
	struct stat source;

	must(fstat(tree, &source), "inspect", target);

	int place = make_target(target, source.st_mode & S_IFMT);

	must(syscall(SYS_move_mount, tree, "", place, "",
		     MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH),
	     "mount", target);
	(void)close(place);
	(void)close(tree);
}

static void mount_new(const char *type, const char *path, unsigned long flags, const char *options)
{
	if (syscall(SYS_mount, type, path, type, MS_NOSUID | flags, options) < 0)
		fail("cannot mount a fresh %s at %s: %m", type, path);
}

static void mask(const struct launch *launch, const char *target)
{
	struct stat info;

	/* What the jail's user cannot reach needs no cover. */
	if (lstat(staged(target), &info) < 0) {
		if (errno != ENOENT && errno != EACCES)
			fail("cannot mask %s: %m", target);
	} else if (S_ISDIR(info.st_mode)) {
		mount_new("tmpfs", staged(target), MS_RDONLY | MS_NODEV, "mode=0555");
	} else {
		attach(copy_tree(launch, "dev/null", MOUNT_ATTR_NODEV), target);
	}
}

static void make_folder(const char *path)
{
	if (mkdir(staged(path), 0755) < 0 && errno != EEXIST)
		fail("cannot make %s in the jail: %m", path);
}

static int open_folder(const char *path)
{
	return must(open(staged(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open", path);
}

/* Inodes are bounded too, because empty files take kernel memory that the size does not count. */
static void mount_tmpfs(const struct launch *launch, const struct layout_row *row, uint64_t bytes)
{
	uint64_t inodes = bytes / BYTES_PER_INODE + SPARE_INODES;
	char options[96];

	if (protects(launch, DISK_LIMIT))
		(void)snprintf(options, sizeof(options),
			       "mode=%o,size=%" PRIu64 ",nr_inodes=%" PRIu64, row->mode, bytes,
			       inodes);
	else
		(void)snprintf(options, sizeof(options), "mode=%o", row->mode);
	make_folder(row->path);
	mount_new("tmpfs", staged(row->path), MS_NODEV, options);
}

static void mount_workspace(struct launch *launch, const struct layout_row *row)
{
	if (strchr(staged(row->path), '/'))
		(void)close(make_target(row->path, S_IFDIR));
	mount_tmpfs(launch, row, launch->setup.workspace_bytes);
	launch->handover.slots[SLOT_WORKSPACE] = open_folder(row->path);
}

/* The broker watches how full the temporary folder is. */
static void mount_scratch(struct launch *launch, const struct layout_row *row)
{
	mount_tmpfs(launch, row, launch->setup.tmp_bytes);
	if (strcmp(row->path, JAIL_TMP) == 0)
		launch->handover.slots[SLOT_TMP] = open_folder(row->path);
}

static void mount_proc(struct launch *launch, const char *path)
{
	if (!protects(launch, PID_NAMESPACE)) {
		attach(copy_tree(launch, "/proc", MOUNT_ATTR_NODEV), path);
		return;
	}
	make_folder(path);
	/* runsc writes the id maps of its children there. */
	if (syscall(SYS_mount, "proc", staged(path), "proc",
		    (launch->setup.for_gvisor ? 0 : MS_RDONLY) | MS_NOSUID | MS_NODEV | MS_NOEXEC,
		    NULL) < 0)
		fail_at(FAILED_PROC, "cannot mount a fresh proc at %s: %m", path);
	launch->handover.proc = open_folder(path);
}

/* The broker gets a view that stays writable when the root no longer is. */
static void make_cage(struct launch *launch, const char *path)
{
	const unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC;

	make_folder(path);
	if (launch->setup.wants_cage)
		launch->handover.slots[SLOT_CAGE] =
			must(syscall(SYS_open_tree, AT_FDCWD, staged(path), flags), "open", path);
}

/* As make_target does for the folder that holds `path`, but in one call if that exists. */
static int open_above(const char *path)
{
	char folder[PATH_MAX];

	(void)snprintf(folder, sizeof(folder), "%.*s/.", (int)(strrchr(path, '/') - path), path);

	int place = open_without_links(staged(folder));

	*strrchr(folder, '/') = '\0';
	return place >= 0 ? place : make_target(folder, S_IFDIR);
}

static void make_text(const char *path, const char *text)
{
	const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
	int place = open_above(path);
	int file = must(openat(place, strrchr(path, '/') + 1, flags, 0644), "make", path);

	if (*text && write(file, text, strlen(text)) != (ssize_t)strlen(text))
		fail("cannot write %s: %m", path);
	(void)close(file);
	(void)close(place);
}

static void make_link(const char *path, const char *text)
{
	int place = open_above(path);

	must(symlinkat(text, place, strrchr(path, '/') + 1), "make the link", path);
	(void)close(place);
}

static const struct layout_row *workspace_row(const struct launch *launch)
{
	for (size_t i = 0; i < launch->row_count; i++)
		if (launch->rows[i].kind == LAYOUT_WORKSPACE)
			return &launch->rows[i];
	fail("the layout has no workspace");
}

/*
 * Changes go to the workspace's own tmpfs, which the overlay then covers. That needs attributes on
 * tmpfs (Linux 6.6). Without them a fresh tmpfs covers it instead, and the broker copies the files.
 */
static void overlay_workspace(struct launch *launch, int layer)
{
	const struct layout_row *workspace = workspace_row(launch);
	char lower[NAME_MAX], upper[NAME_MAX], work[NAME_MAX], options[4 * NAME_MAX];
	int *slots = launch->handover.slots;

	(void)snprintf(lower, sizeof(lower), "%s/lower", workspace->path);
	(void)snprintf(upper, sizeof(upper), "%s/upper", workspace->path);
	(void)snprintf(work, sizeof(work), "%s/work", workspace->path);
	(void)snprintf(options, sizeof(options), "userxattr,lowerdir=%s,upperdir=%s,workdir=%s",
		       staged(lower), staged(upper), staged(work));
	attach(layer, lower);
	make_folder(work);
	make_folder(upper);
	(void)close(slots[SLOT_WORKSPACE]);

	int changes = open_folder(upper);
	bool has_attributes = setxattr(staged(work), "user.probe", "", 0, 0) == 0;

	/* owners.c knows a file by its inode, which an overlay changes. */
	if (has_attributes && !launch->setup.guest_has_root &&
	    syscall(SYS_mount, "overlay", staged(workspace->path), "overlay", MS_NOSUID | MS_NODEV,
		    options) == 0) {
		slots[SLOT_CHANGES] = changes;
		slots[SLOT_WORKSPACE] = open_folder(workspace->path);
	} else {
		(void)close(changes);
		launch->setup.workspace_bytes += launch->setup.layer_bytes;
		mount_workspace(launch, workspace);
	}
}

static bool gives_way(const struct launch *launch, const struct layout_row *row)
{
	for (const struct layout_row *at = row + 1; at < launch->rows + launch->row_count; at++)
		if (layout_paths_meet(row->path, at->path))
			return true;
	return false;
}

static void make_row(struct launch *launch, const struct layout_row *row, int source_tree)
{
	switch (row->kind) {
	case LAYOUT_ROOT:
		mount_new("tmpfs", STAGE, MS_NODEV, "mode=0755");
		must(chdir(STAGE), "enter", "the new root");
		break;
	case LAYOUT_FOLDER:
		make_folder(row->path);
		break;
	case LAYOUT_CAGE:
		make_cage(launch, row->path);
		break;
	case LAYOUT_WORKSPACE:
		mount_workspace(launch, row);
		break;
	case LAYOUT_SCRATCH:
		mount_scratch(launch, row);
		break;
	case LAYOUT_PROC:
		mount_proc(launch, row->path);
		break;
	case LAYOUT_TERMINALS:
		make_folder(row->path);
		mount_new("devpts", staged(row->path), MS_NOEXEC, TERMINAL_OPTIONS);
		break;
	case LAYOUT_DEVICE:
	case LAYOUT_BIND:
		attach(source_tree, row->path);
		break;
	case LAYOUT_TEXT:
		make_text(row->path, row->source);
		break;
	case LAYOUT_SETTING:
		if (!gives_way(launch, row))
			make_text(row->path, row->source);
		break;
	case LAYOUT_SYSTEM: /* the broker's steps stand for it */
		break;
	case LAYOUT_LINK:
		make_link(row->path, row->source);
		break;
	case LAYOUT_MASK:
		if (protects(launch, MASKS))
			mask(launch, row->path);
		break;
	case LAYOUT_LAYER:
		overlay_workspace(launch, source_tree);
		break;
	}
}

static void enter_private_root(struct launch *launch)
{
	for (size_t i = 0; i < launch->row_count; i++)
		make_row(launch, &launch->rows[i], source_trees[i]);
	if (launch->setup.for_gvisor)
		make_folder(RUNSC_STATE);
	if (protects(launch, PRIVATE_ROOT)) {
		must(syscall(SYS_pivot_root, ".", "."), "pivot to", "the new root");
		must(syscall(SYS_umount2, ".", DETACH), "detach", "the old root");
	} else {
		make_folder(RUNSC_HOST);
		must(syscall(SYS_pivot_root, ".", staged(RUNSC_HOST)), "pivot to", "the new root");
	}
	must(fchdir(launch->handover.slots[SLOT_WORKSPACE]), "enter", "the workspace");
}

void root_build(struct launch *launch)
{
	int *slots = launch->handover.slots;

	if (has_own_mounts(launch)) {
		enter_private_root(launch);
	} else {
		must(chdir(launch->bare_workspace), "enter", "the probe's workspace");
		slots[SLOT_WORKSPACE] =
			must(open(".", O_RDONLY | O_CLOEXEC), "open", "the workspace");
	}
	slots[SLOT_ROOT] = must(open("/", O_PATH | O_CLOEXEC), "open", "the root");
	if (has_own_mounts(launch))
		restrict_mount(launch, slots[SLOT_ROOT], 0, MOUNT_ATTR_NODEV);
}
