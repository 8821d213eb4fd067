/* The workload's root, put together from what runsc has mounted for us. */
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cage/gvisor/guest/guest.h"

#define GUEST_IMAGE GUEST_GIFTS "/image"

void mount_or_fail(const char *source, const char *path, const char *type, unsigned long flags,
		   const char *options)
{
	(void)mkdir(path, 0755);
	must(syscall(SYS_mount, source, path, type, flags, options), "mount in the guest", path);
}

static void need(bool done, const char *action)
{
	if (!done)
		fail("cannot %s %.200s in the guest: %m", action, entries_failed_at);
}

/*
 * From here to leave_root, absolute paths and the image's links lead into `root`. Relative paths
 * still start at our own.
 */
static void enter_root(const char *root)
{
	must(chroot(root), "enter", root);
}

static void leave_root(void)
{
	must(chroot("."), "return to", "the keeper's root");
}

static void mount_layer(const struct guest *guest, const char *layer, const char *lower,
			const char *path)
{
	char options[256];

	(void)snprintf(options, sizeof(options), "mode=0755,size=%llu",
		       (unsigned long long)guest->setup.system_bytes);
	mount_or_fail("tmpfs", layer, "tmpfs", 0, options);
	(void)snprintf(options, sizeof(options), "upperdir=%s,lowerdir=%s", layer, lower);
	mount_or_fail("overlay", path, "overlay", 0, options);
}

/* Where runsc has put a mount, as a relative path. */
static const char *source_of(size_t index)
{
	static char path[64];

	(void)snprintf(path, sizeof(path), "." GUEST_MOUNTS "/%zu", index);
	return path;
}

/* Whatever the image has there gives way, unless it is of the same type. */
static void make_mount_point(const char *path, bool is_folder)
{
	struct stat status;

	need(entries_make_folders(path), "make");
	if (lstat(path, &status) == 0 &&
	    (is_folder ? S_ISDIR(status.st_mode) : S_ISREG(status.st_mode)))
		return;
	need(entries_clear(path), "remove");
	must(is_folder ? mkdir(path, 0755) : mknod(path, S_IFREG | 0644, 0), "make", path);
}

static void give_to_user(const struct guest *guest, const char *path)
{
	struct user user;

	if (!user_find(guest->user, &user))
		fail("the image's user %.80s is not in its /etc/passwd or /etc/group", guest->user);
	must(chown(path, user.uid, user.gid), "give to the image's user", path);
}

/* A scratch folder starts with what the image has there. For the workspace, the broker sees to it.
 */
static void prepare_mount_points(const struct guest *guest)
{
	static const char *const own[] = { "/dev", "/proc", JAIL_CAGE };

	for (size_t i = 0; i < COUNT_OF(own); i++)
		make_mount_point(own[i], true);
	for (size_t i = 0; guest->mounts[i]; i++) {
		const char *path = guest->mounts[i] + 1;
		char kind = guest->mounts[i][0];
		struct stat source;

		must(stat(source_of(i), &source), "find the mount for", path);
		make_mount_point(path, S_ISDIR(source.st_mode));
		if (kind == GUEST_WORKSPACE || strcmp(path, JAIL_HOME) == 0)
			give_to_user(guest, source_of(i));
		if (kind == GUEST_SCRATCH && guest->setup.has_image)
			need(entries_copy(path, source_of(i)), "copy");
	}
}

/* Two layers, so that the upper one holds the workload's changes and nothing else. */
static void mount_changeable_system(const struct guest *guest)
{
	const char *system = guest->setup.has_image ? GUEST_IMAGE : GUEST_SYSTEM;
	char lower[128];

	mount_layer(guest, STAGE_BASE, system, STAGE_START);
	enter_root(STAGE_START);
	need(entries_apply(guest->start_entries), "set up");
	prepare_mount_points(guest);
	leave_root();
	(void)snprintf(lower, sizeof(lower), STAGE_BASE ":%s", system);
	mount_layer(guest, STAGE_LAYER, lower, STAGE_ROOT);
}

/* The devices of the layout, which are the guest kernel's own. */
static void mount_devices(void)
{
	mount_or_fail("tmpfs", "/dev", "tmpfs", MS_NOSUID, "mode=0755,size=1m");
	for (size_t i = 0; i < layout_row_count; i++) {
		const struct layout_row *row = &layout_rows[i];
		struct stat device;

		if (strncmp(row->path, "/dev/", strlen("/dev/")) != 0)
			continue;
		if (row->kind == LAYOUT_DEVICE) {
			must(stat(row->path + 1, &device), "find", row->path);
			must(mknod(row->path, device.st_mode, device.st_rdev), "make", row->path);
		} else if (row->kind == LAYOUT_LINK) {
			must(symlink(row->source, row->path), "make the link", row->path);
		} else if (row->kind == LAYOUT_TERMINALS) {
			mount_or_fail("devpts", row->path, "devpts", 0, NULL);
		}
	}
}

/* As a mount point in another, it cannot be moved or replaced. */
static void mount_vault(const struct guest *guest)
{
	char options[128];

	(void)snprintf(options, sizeof(options), "mode=0770,uid=%u,gid=%u,size=%llu",
		       GUEST_KEEPER_ID, GUEST_KEEPER_ID,
		       (unsigned long long)guest->setup.system_bytes);
	mount_or_fail("tmpfs", JAIL_VAULT, "tmpfs", MS_NOSUID | MS_NODEV, options);
}

/* A bind keeps its source's flags, so what runsc made read-only stays so. */
void mounts_build(const struct guest *guest)
{
	if (guest->setup.has_root)
		mount_changeable_system(guest);
	else
		mount_or_fail(GUEST_SYSTEM, STAGE_ROOT, NULL, MS_BIND, NULL);
	enter_root(STAGE_ROOT);
	mount_devices();
	if (guest->setup.has_vault)
		mount_vault(guest);
	if (guest->setup.has_root)
		mount_or_fail("." GUEST_SYSTEM JAIL_CAGE, JAIL_CAGE, NULL, MS_BIND, NULL);
	else /* on a read-only mount, gVisor would not let /dev/null be written */
		must(chown("/dev", GUEST_KEEPER_ID, GUEST_KEEPER_ID), "close", "/dev");
	for (size_t i = 0; guest->mounts[i]; i++)
		mount_or_fail(source_of(i), guest->mounts[i] + 1, NULL, MS_BIND, NULL);
	if (mkdir(JAIL_CAGE "/.probe", 0) == 0 || errno != EROFS)
		fail("the mount at " JAIL_CAGE " is not read-only in the guest");
	leave_root();
}
