/*
 * The owners of the files that a guest with root shares with the host.
 *
 * The jail has one user id on the host, and the guest has many. gVisor gives each file that it
 * makes to its maker, which the host would refuse for all but one. So init answers the guest
 * kernel's chown itself and remembers the owner, and puts that into the answer to each stat. No
 * file changes hands on the host. What was never given away is root's; but in the workspace and
 * a scratch home it belongs to the first who was given anything there, which is the image's user.
 *
 * Hostile:  the guest kernel. It is told only of files that it has open, and written to only where
 *           it asks. Containment does not depend on any of this.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

#define SLOTS (1U << 21)
#define MAX_OWNED (SLOTS / 2)
#define UNCHANGED UINT32_MAX

/* Linux 6.6: the caller and we take turns on one processor, which is several times as fast. */
#define SET_LISTENER_FLAGS SECCOMP_IOW(4, uint64_t)
#define WAKE_SYNCHRONOUSLY 1UL

/* The kernel's struct statx, which not every C library has. */
struct extended_status {
	uint32_t before[5];
	uint32_t uid, gid;
	uint32_t after[57];
};

struct owner {
	uint32_t uid, gid;
};

/* A tmpfs gives no inode's number out twice, so a file that is gone leaves a harmless entry. */
static struct owned {
	dev_t device;
	ino_t inode; /* 0 for a free slot */
	struct owner owner;
} * table; /* mapped only here, so that a native jail does not reserve it */
static size_t owned_count;

/* The file systems in which the broker writes for the workload's user. */
static struct place {
	dev_t device;
	bool is_given;
	struct owner owner;
} places[2];

int owners_load_filter(void)
{
	const unsigned flags_of_statx = offsetof(struct seccomp_data, args[2]);
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fstat, 4, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fchownat, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_statx, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, flags_of_statx),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, AT_EMPTY_PATH, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { COUNT_OF(steps), steps };

	/* Otherwise a signal could make a call return while we still write to its buffer. */
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			    SECCOMP_FILTER_FLAG_NEW_LISTENER | FILTER_WAIT_KILLABLE, &program);
}

static struct owned *slot_of(const struct stat *file)
{
	size_t index = (file->st_ino + file->st_dev * 0x9e3779b1U) % SLOTS;

	while (table[index].inode != 0 &&
	       (table[index].inode != file->st_ino || table[index].device != file->st_dev))
		index = (index + 1) % SLOTS;
	return &table[index];
}

static struct place *place_of(const struct stat *file)
{
	for (size_t i = 0; i < COUNT_OF(places); i++)
		if (places[i].device == file->st_dev)
			return &places[i];
	return NULL;
}

static struct owner owner_of(const struct stat *file)
{
	const struct owned *slot = owned_count > 0 ? slot_of(file) : NULL;
	const struct place *place = place_of(file);

	if (slot && slot->inode != 0)
		return slot->owner;
	return place ? place->owner : (struct owner){ 0, 0 };
}

/* These three return the call's errno, or 0. */
static int give(const struct stat *file, uint32_t uid, uint32_t gid)
{
	struct owner was = owner_of(file);
	struct owner owner = { uid == UNCHANGED ? was.uid : uid, gid == UNCHANGED ? was.gid : gid };
	struct place *place = place_of(file);

	if (place && !place->is_given) {
		place->is_given = true;
		place->owner = was = owner;
	}
	if (owner.uid == was.uid && owner.gid == was.gid)
		return 0;

	struct owned *slot = slot_of(file);

	if (slot->inode == 0 && owned_count == MAX_OWNED)
		return ENOSPC;
	owned_count += slot->inode == 0;
	*slot = (struct owned){ file->st_dev, file->st_ino, owner };
	return 0;
}

static int write_answer(const struct seccomp_notif *call, size_t argument, void *bytes, size_t size)
{
	const struct iovec ours = { bytes, size };
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is another process's */
	const struct iovec theirs = { (void *)(uintptr_t)call->data.args[argument], size };

	return process_vm_writev((pid_t)call->pid, &ours, 1, &theirs, 1, 0) == (ssize_t)size
		       ? 0
		       : EFAULT;
}

/* gVisor names a file by its descriptor alone, so no path is read. */
static int carry_out(const struct seccomp_notif *call)
{
	struct extended_status extended;
	struct stat file;
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%u/fd/%d", call->pid, (int)call->data.args[0]);
	if (stat(path, &file) < 0)
		return errno == ENOENT ? EBADF : errno;
	if (call->data.nr == SYS_fchownat)
		return give(&file, (uint32_t)call->data.args[2], (uint32_t)call->data.args[3]);

	struct owner owner = owner_of(&file);

	if (call->data.nr == SYS_fstat) {
		file.st_uid = owner.uid;
		file.st_gid = owner.gid;
		return write_answer(call, 1, &file, sizeof(file));
	}
	if (syscall(SYS_statx, AT_FDCWD, path, 0, (unsigned)call->data.args[3], &extended) < 0)
		return errno;
	extended.uid = owner.uid;
	extended.gid = owner.gid;
	return write_answer(call, 4, &extended, sizeof(extended));
}

void owners_serve(int listener, int runsc_pidfd, const struct launch *launch)
{
	struct pollfd waits[] = { { .fd = listener, .events = POLLIN },
				  { .fd = runsc_pidfd, .events = POLLIN } };
	struct stat top;

	table = mmap(NULL, SLOTS * sizeof(*table), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (table == MAP_FAILED)
		_exit(EXIT_SETUP_FAILED);
	if (stat(launch->workdir, &top) == 0)
		places[0].device = top.st_dev;
	if (launch->setup.scratch_home && stat(JAIL_HOME, &top) == 0)
		places[1].device = top.st_dev;
	(void)syscall(SYS_ioctl, listener, SET_LISTENER_FLAGS, WAKE_SYNCHRONOUSLY);
	while (poll(waits, COUNT_OF(waits), -1) < 0 || waits[0].revents == POLLIN) {
		struct seccomp_notif call = { 0 };

		if (syscall(SYS_ioctl, listener, SECCOMP_IOCTL_NOTIF_RECV, &call) < 0)
			continue;

		struct seccomp_notif_resp answer = { .id = call.id, .error = -carry_out(&call) };

		(void)syscall(SYS_ioctl, listener, SECCOMP_IOCTL_NOTIF_SEND, &answer);
	}
}
