/* From the broker's first message to a guest that is ready. guest.h has the whole picture. */
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cage/gvisor/guest/guest.h"

static void receive_setup(struct guest *guest)
{
	static char message[WIRE_MAX_BYTES];
	static char *strings[GUEST_MAX_MOUNTS + 3];
	const size_t head = sizeof(guest->setup);
	ssize_t size =
		wire_receive(GUEST_KEEPER_FD, message, sizeof(message), &guest->start_entries, 1);

	if (getpid() != 1 || size <= (ssize_t)head ||
	    wire_split(message + head, (size_t)size - head, strings, COUNT_OF(strings)) < 2)
		fail("the guest got no settings; only agent-cage of the same build starts it");
	memcpy(&guest->setup, message, head);
	guest->workdir = strings[0];
	guest->user = strings[1];
	guest->mounts = strings + 2;
}

/* A workload can mount the cgroups in a user namespace of its own, but has no power over this id.
 */
static bool keep_for_us(char *path, int depth, void *context)
{
	struct stat status;

	return chown(path, GUEST_KEEPER_ID, GUEST_KEEPER_ID) == 0 && stat(path, &status) == 0 &&
	       (!S_ISDIR(status.st_mode) || entries_each(path, depth, keep_for_us, context));
}

/* It only counts and lists: gVisor 20240729 holds a fork against pids.max now and then. */
static void make_cgroup(void)
{
	char top[PATH_MAX] = STAGE "/cgroups";

	must(mkdir(STAGE, 0755), "make", STAGE);
	mount_or_fail("cgroup", top, "cgroup", 0, "pids");
	must(mkdir(STAGE_CGROUP, 0755), "make", "the workload's cgroup");
	if (!keep_for_us(top, 0, NULL))
		fail("cannot shield the guest's cgroups: %m");
}

int main(void)
{
	static struct guest guest;
	const struct wire_ready ready = { 0 };

	protect_relocations();
	receive_setup(&guest);
	(void)umask(0);
	make_cgroup();

	/* What we make is still root's, but who may signal us goes by the other two ids. */
	must(setresuid(GUEST_KEEPER_ID, 0, GUEST_KEEPER_ID), "take", "the keeper's id");
	must(prctl(PR_SET_DUMPABLE, 0), "shield", "the keeper");
	mounts_build(&guest);
	(void)close(guest.start_entries);
	commands_start(&guest);
	must(write(GUEST_KEEPER_FD, &ready, sizeof(ready)), "report to", "the broker");
	keeper_serve(&guest);
}
