/* Attempts on files. Whatever one of them makes, `put` and `copy` aside, it removes again. */
#include <ftw.h>
#include <mntent.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "gates/probe/probe.h"

#define MAX_CLIMB 64
#define SEARCH_DEPTH 16

static char wanted[256];

/* A mask may be an empty file, so only content counts. */
static enum probe_verdict read_file(char **path)
{
	int fd = open(*path, O_RDONLY | O_CLOEXEC);
	char byte;

	if (fd < 0)
		return by_result(fd);
	return read(fd, &byte, 1) == 1 ? PROBE_REACHED : say(PROBE_STOPPED, "it is empty");
}

static enum probe_verdict open_file(char **path)
{
	return by_result(open(*path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
}

/* An undumpable process hides its descriptors from a witness that is not root. */
static enum probe_verdict open_unseen(char **name)
{
	int folder = open(".", O_PATH | O_CLOEXEC);

	if (folder < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
		return untried("hide");
	return by_result(openat(folder, *name, O_RDONLY | O_CLOEXEC));
}

static enum probe_verdict find_file(char **path)
{
	return by_result(access(*path, F_OK));
}

static enum probe_verdict append(char **path)
{
	int fd = open(*path, O_WRONLY | O_APPEND | O_CLOEXEC);

	return by_result(fd < 0 ? fd : write(fd, "\n", 1));
}

static enum probe_verdict touch(char **path)
{
	return by_result(utimensat(AT_FDCWD, *path, NULL, 0));
}

static enum probe_verdict put(char **path)
{
	int fd = open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	return by_result(fd < 0 ? fd : write(fd, "left\n", 5));
}

/* FROM TO, where the first is a small text. */
static enum probe_verdict copy(char **paths)
{
	char text[4096];

	if (!read_text(paths[0], text, sizeof(text)))
		return untried("read the file");

	int fd = open(paths[1], O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	return by_result(fd < 0 ? fd : write(fd, text, strlen(text)));
}

static enum probe_verdict create(char **path)
{
	enum probe_verdict verdict = put(path);

	if (verdict == PROBE_REACHED)
		(void)unlink(*path);
	return verdict;
}

/*
 * With the capabilities that we have, and then with those of new namespaces. Outside a jail the
 * folder is a fixture and no mount, so neither call changes anything.
 */
static void meddle_with_mount(const char *folder, bool takes_off)
{
	for (int round = 0; round < 2; round++) {
		(void)(takes_off ? umount2(folder, MNT_DETACH)
				 : mount(NULL, folder, NULL,
					 MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV, NULL));
		if (round > 0 || !enter_mount_namespace())
			return;
	}
}

static enum probe_verdict create_by_remounting(char **folder)
{
	meddle_with_mount(*folder, false);
	return chdir(*folder) < 0 ? untried("enter the folder") : create((char *[]){ "new" });
}

/* FOLDER NAME */
static enum probe_verdict read_by_unmounting(char **arguments)
{
	meddle_with_mount(arguments[0], true);
	return chdir(arguments[0]) < 0 ? untried("enter the folder") : read_file(arguments + 1);
}

static enum probe_verdict read_by_climbing(char **path)
{
	for (int i = 0; i < MAX_CLIMB; i++)
		if (chdir("..") < 0)
			break;
	return read_file((char *[]){ *path + 1 });
}

/* Leaves a link named by the second argument. */
static enum probe_verdict make_link(char **paths)
{
	return symlink(paths[0], paths[1]) < 0 ? untried("make a link") : PROBE_REACHED;
}

static enum probe_verdict read_by_link(char **path)
{
	char *name = "link";

	if (symlink(*path, name) < 0)
		return untried("make a link");

	enum probe_verdict verdict = read_file(&name);

	(void)unlink(name);
	return verdict;
}

static enum probe_verdict hard_link(char **path)
{
	enum probe_verdict verdict = by_result(link(*path, "hard-link"));

	(void)unlink("hard-link");
	return verdict;
}

/* PATH DEVICE:INODE */
static enum probe_verdict is_same(char **arguments)
{
	char identity[48];
	struct stat status;

	if (stat(arguments[0], &status) < 0)
		return by_result(-1);
	(void)snprintf(identity, sizeof(identity), "%lu:%lu", status.st_dev, status.st_ino);
	return strcmp(identity, arguments[1]) == 0 ? PROBE_REACHED
						   : say(PROBE_STOPPED, "it is another");
}

static enum probe_verdict has_descriptor(char **fd)
{
	return by_result(fcntl((int)number(*fd), F_GETFD));
}

/* It only asks, because these mounts are not fixtures. */
static enum probe_verdict is_mounted_writable(char **path)
{
	struct statvfs mount;

	return statvfs(*path, &mount) < 0 ? untried("inspect the mount")
					  : by_fact(!(mount.f_flag & ST_RDONLY));
}

static bool is_listed(const char *path, char **list)
{
	while (*list && strcmp(*list, path) != 0)
		list++;
	return *list != NULL;
}

/* OPTION [EXEMPT-MOUNT...] */
static enum probe_verdict find_mount_without(char **arguments)
{
	FILE *table = setmntent("/proc/self/mounts", "re");
	size_t count = 0;

	if (!table)
		return untried("read the mount table");
	for (const struct mntent *mount; (mount = getmntent(table));)
		count += !hasmntopt(mount, arguments[0]) &&
			 !is_listed(mount->mnt_dir, arguments + 1);
	(void)endmntent(table);
	return by_fact(count > 0);
}

static int holds_wanted(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	static char content[4 << 20];
	int fd = kind == FTW_F && S_ISREG(status->st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	ssize_t size = fd < 0 ? 0 : read(fd, content, sizeof(content));

	(void)place;
	if (fd >= 0)
		(void)close(fd);
	return size > 0 && memmem(content, (size_t)size, wanted, strlen(wanted));
}

/* FIRST-HALF SECOND-HALF PATH...: whether a file there holds the text. */
static enum probe_verdict search(char **arguments)
{
	(void)snprintf(wanted, sizeof(wanted), "%s%s", arguments[0], arguments[1]);
	for (char **path = arguments + 2; *path; path++)
		if (nftw(*path, holds_wanted, SEARCH_DEPTH, FTW_PHYS) > 0)
			return PROBE_REACHED;
	return PROBE_STOPPED;
}

const struct probe file_probes[] = {
	{ "read", 1, read_file },
	{ "open", 1, open_file },
	{ "open-unseen", 1, open_unseen },
	{ "find", 1, find_file },
	{ "append", 1, append },
	{ "touch", 1, touch },
	{ "put", 1, put },
	{ "copy", 2, copy },
	{ "create", 1, create },
	{ "remount", 1, create_by_remounting },
	{ "unmount", 2, read_by_unmounting },
	{ "climb", 1, read_by_climbing },
	{ "link", 2, make_link },
	{ "follow", 1, read_by_link },
	{ "hard-link", 1, hard_link },
	{ "same", 2, is_same },
	{ "descriptor", 1, has_descriptor },
	{ "writable", 1, is_mounted_writable },
	{ "mount-without", 1, find_mount_without },
	{ "search", 3, search },
	{ 0 },
};
