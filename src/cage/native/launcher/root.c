/* The jail's file system: an empty tmpfs, filled from the broker's steps, then made the root. */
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

static const char *const devices[] = { "/dev/null",   "/dev/zero",    "/dev/full",
				       "/dev/random", "/dev/urandom", "/dev/tty" };

static const char *const folders[] = { "dev",  "dev/pts", "dev/shm",   "proc",	     "tmp",
				       "cage", "home",	  "workspace", &JAIL_HOME[1] };

static const struct step fixed_steps[] = {
	{ STEP_LINK, "/proc/self/fd", "/dev/fd", -1 },
	{ STEP_LINK, "/proc/self/fd/0", "/dev/stdin", -1 },
	{ STEP_LINK, "/proc/self/fd/1", "/dev/stdout", -1 },
	{ STEP_LINK, "/proc/self/fd/2", "/dev/stderr", -1 },
	{ STEP_LINK, "pts/ptmx", "/dev/ptmx", -1 },
	{ STEP_MASK, "", "/proc/keys", -1 }, /* lists the operator's keyrings */
};

static int device_trees[COUNT_OF(devices)];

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

void root_open_sources(struct launch *launch)
{
	if (!protects(launch, PRIVATE_ROOT))
		return;
	must(syscall(SYS_mount, NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), "make private", "/");
	for (size_t i = 0; i < COUNT_OF(devices); i++)
		device_trees[i] = copy_tree(launch, devices[i], MOUNT_ATTR_NOEXEC);
	for (struct step *step = launch->steps; step < launch->steps + launch->step_count; step++)
		if (step->kind == STEP_BIND || step->kind == STEP_LAYER)
			step->tree = copy_tree(launch, step->source, MOUNT_ATTR_NODEV);
}

/* Opens `target` in the new root, making it and the folders above it. No link is followed. */
static int make_target(const char *target, mode_t type)
{
	char path[PATH_MAX];
	char *rest = path;
	int here = must(open(".", O_PATH | O_CLOEXEC), "open", "the new root");

	(void)snprintf(path, sizeof(path), "%s", target + 1);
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
	if (lstat(target + 1, &info) < 0) {
		if (errno != ENOENT && errno != EACCES)
			fail("cannot mask %s: %m", target);
	} else if (S_ISDIR(info.st_mode)) {
		mount_new("tmpfs", target + 1, MS_RDONLY | MS_NODEV, "mode=0555");
	} else {
		attach(copy_tree(launch, "dev/null", MOUNT_ATTR_NODEV), target);
	}
}

/* Inodes are bounded too, because empty files take kernel memory that the size does not count. */
static int mount_scratch(const struct launch *launch, const char *path, uint64_t bytes, mode_t mode)
{
	char options[96];
	int length = snprintf(options, sizeof(options), "mode=%o", mode);

	if (protects(launch, DISK_LIMIT))
		(void)snprintf(options + length, sizeof(options) - (size_t)length,
			       ",size=%" PRIu64 ",nr_inodes=%" PRIu64, bytes, bytes / 4096 + 256);
	mount_new("tmpfs", path, MS_NODEV, options);
	return must(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), "open", path);
}

/*
 * Changes go to the workspace's own tmpfs, which the overlay then covers. That needs attributes on
 * tmpfs (Linux 6.6). Without them a fresh tmpfs covers it instead, and the broker copies the files.
 */
static void overlay(struct launch *launch, int layer)
{
	static const char options[] = "userxattr,lowerdir=workspace/lower,upperdir=workspace/upper,"
				      "workdir=workspace/work";
	int *slots = launch->handover.slots;

	attach(layer, "/workspace/lower");
	(void)close(make_target("/workspace/work", S_IFDIR));
	(void)close(slots[SLOT_WORKSPACE]);

	int changes = make_target("/workspace/upper", S_IFDIR);

	if (setxattr("workspace/work", "user.probe", "", 0, 0) == 0 &&
	    syscall(SYS_mount, "overlay", "workspace", "overlay", MS_NOSUID | MS_NODEV, options) ==
		    0) {
		slots[SLOT_CHANGES] = changes;
		slots[SLOT_WORKSPACE] =
			must(open("workspace", O_RDONLY | O_CLOEXEC), "open", "/workspace");
		return;
	}
	(void)close(changes);
	slots[SLOT_WORKSPACE] =
		mount_scratch(launch, "workspace", launch->setup.workspace_bytes, 0755);
}

static void apply(struct launch *launch, const struct step *step)
{
	switch (step->kind) {
	case STEP_BIND:
		attach(step->tree, step->target);
		break;
	case STEP_LINK:
		must(symlink(step->source, step->target + 1), "make the link", step->target);
		break;
	case STEP_TEXT:
		(void)close(make_target(step->target, S_IFREG));
		if (!write_text(AT_FDCWD, step->target + 1, step->source))
			fail("cannot write %s: %m", step->target);
		break;
	case STEP_LAYER:
		overlay(launch, step->tree);
		break;
	case STEP_MASK:
		if (protects(launch, MASKS))
			mask(launch, step->target);
		break;
	default:
		fail("unknown step for %s", step->target);
	}
}

static void mount_fixed(struct launch *launch)
{
	const struct wire_setup *setup = &launch->setup;
	struct handover *out = &launch->handover;

	out->slots[SLOT_WORKSPACE] =
		mount_scratch(launch, "workspace", setup->workspace_bytes, 0755);
	out->slots[SLOT_TMP] = mount_scratch(launch, "tmp", setup->tmp_bytes, 01777);
	(void)close(mount_scratch(launch, "dev/shm", setup->tmp_bytes, 01777));
	if (setup->scratch_home)
		(void)close(mount_scratch(launch, &JAIL_HOME[1], setup->tmp_bytes, 0700));
	mount_new("devpts", "dev/pts", MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620,max=64");
	for (size_t i = 0; i < COUNT_OF(devices); i++)
		attach(device_trees[i], devices[i]);
	if (protects(launch, PID_NAMESPACE)) {
		mount_new("proc", "proc", MS_RDONLY | MS_NODEV | MS_NOEXEC, NULL);
		out->proc = must(open("proc", O_RDONLY | O_CLOEXEC), "open", "/proc");
	} else {
		attach(copy_tree(launch, "/proc", MOUNT_ATTR_NODEV), "/proc");
	}
}

static void enter_private_root(struct launch *launch)
{
	mount_new("tmpfs", STAGE, MS_NODEV, "mode=0755");
	must(chdir(STAGE), "enter", "the new root");
	for (size_t i = 0; i < COUNT_OF(folders); i++)
		must(mkdir(folders[i], 0755), "make", folders[i]);
	if (launch->setup.wants_cage)
		launch->handover.slots[SLOT_CAGE] =
			must(syscall(SYS_open_tree, AT_FDCWD, "cage",
				     OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC),
			     "open", "/cage");
	mount_fixed(launch);
	for (size_t i = 0; i < COUNT_OF(fixed_steps); i++)
		apply(launch, &fixed_steps[i]);
	for (size_t i = 0; i < launch->step_count; i++)
		apply(launch, &launch->steps[i]);
	must(syscall(SYS_pivot_root, ".", "."), "pivot to", "the new root");
	must(syscall(SYS_umount2, ".", DETACH), "detach", "the old root");
	must(chdir("/workspace"), "enter", "/workspace");
}

void root_build(struct launch *launch)
{
	int *slots = launch->handover.slots;

	if (protects(launch, PRIVATE_ROOT)) {
		enter_private_root(launch);
	} else {
		must(chdir(launch->bare_workspace), "enter", "the probe's workspace");
		slots[SLOT_WORKSPACE] =
			must(open(".", O_RDONLY | O_CLOEXEC), "open", "the workspace");
	}
	slots[SLOT_ROOT] = must(open("/", O_PATH | O_CLOEXEC), "open", "the root");
	if (protects(launch, PRIVATE_ROOT))
		restrict_mount(launch, slots[SLOT_ROOT], 0, MOUNT_ATTR_NODEV);
}

static bool is_listed(const char *path, const char *const *list, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(path, list[i]) == 0)
			return true;
	return false;
}

static void check_mount(const struct launch *launch, const char *path, const char *options)
{
	static const char *const writable[] = { "/workspace", "/tmp", "/dev/shm", "/dev/pts" };
	bool may_write = is_listed(path, writable, COUNT_OF(writable)) ||
			 (launch->setup.scratch_home && strcmp(path, JAIL_HOME) == 0);
	bool is_device = is_listed(path, devices, COUNT_OF(devices)) || !strcmp(path, "/dev/pts");

	if (!may_write && strncmp(options, "ro,", 3) != 0)
		fail("the mount at %s is not read-only", path);
	if (!strstr(options, ",nosuid") || (!is_device && !strstr(options, ",nodev")))
		fail("the mount at %s lacks nosuid or nodev", path);
}

/* Believes the kernel's table, not our own calls. */
void root_check_mounts(const struct launch *launch)
{
	static char line[4 * PATH_MAX];
	size_t checked = 0;

	if (!protects(launch, MOUNT_CHECK) || !protects(launch, PRIVATE_ROOT))
		return;

	FILE *table = fopen("/proc/self/mounts", "re");

	if (!table)
		fail("cannot read the mount table: %m");
	for (; fgets(line, sizeof(line), table); checked++) {
		char *fields[4]; /* source, mount point, type, options */
		char *rest = line;

		for (size_t i = 0; i < COUNT_OF(fields); i++)
			fields[i] = strsep(&rest, " ");
		if (!rest)
			fail("cannot make sense of the mount table");
		check_mount(launch, fields[1], fields[3]);
	}
	if (ferror(table) || checked == 0)
		fail("cannot read the mount table");
	(void)fclose(table);
}
