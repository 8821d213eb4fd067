/* From the broker's first message to a guest that is ready. guest.h has the whole picture. */
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "cage/gvisor/guest/carrier.h"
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

/* It only counts and lists: gVisor 20240729 holds only some forks against pids.max. */
static void make_cgroup(void)
{
	mount_or_fail("cgroup", STAGE "/cgroups", "cgroup", 0, "pids");
	must(mkdir(STAGE_CGROUP, 0755), "make", "the workload's cgroup");

	/* A command has it open for an instant, in which /proc shows it to the others. */
	must(chown(STAGE_CGROUP "/cgroup.procs", GUEST_KEEPER_ID, GUEST_KEEPER_ID), "close",
	     "the workload's cgroup");
}

int main(void)
{
	static struct guest guest;
	const struct wire_ready ready = { 0 };

	protect_relocations();
	receive_setup(&guest);
	(void)umask(0);
	must(mkdir(STAGE, 0), "make", STAGE);
	must(chown(STAGE, GUEST_KEEPER_ID, GUEST_KEEPER_ID), "close", STAGE);
	make_cgroup();

	/* What we make is still root's, but who may signal us goes by the other two ids. */
	must(setresuid(GUEST_KEEPER_ID, 0, GUEST_KEEPER_ID), "take", "the keeper's id");
	must(prctl(PR_SET_DUMPABLE, 0), "shield", "the keeper");

	int carrier = guest.setup.has_network ? carrier_start() : -1;

	mounts_build(&guest);
	(void)close(guest.start_entries);
	if (carrier >= 0)
		carrier_await(carrier);
	commands_start(&guest);
	must(write(GUEST_KEEPER_FD, &ready, sizeof(ready)), "report to", "the broker");
	keeper_serve(&guest);
}
