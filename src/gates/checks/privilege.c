/* PRIVILEGE. What only root has to lose can be shown only when root runs the gates. */
#include <grp.h>
#include <sys/stat.h>

#include "gates/checks/checks.h"

static void prepare(struct bench *bench)
{
	const gid_t own = getegid();
	struct stat proc;

	if (geteuid() != 0 || stat("/proc/self/..", &proc) < 0 || proc.st_uid != 0)
		return;
	bench_fact(bench, "root", 0);
	(void)setgroups(1, &own);
}

static const struct check checks[] = {
	{ "user-namespace", "The users are the jail's own",
	  "same /proc/self/ns/user =/proc/self/ns/user", BY_L1, .in_guest = GUEST_OUTER },
	{ "no-new-privs", "No program can gain a privilege", "new-privileges", BY_EACH,
	  .optional = true },
	{ "bounding-set", "No capability can ever be regained", "bounding-set", BY_L1,
	  .in_guest = GUEST_KERNEL, .root_may = true },
	{ "nosuid", "Every mount is nosuid", "mount-without nosuid", BY_L1,
	  .in_guest = GUEST_OUTER },
	{ "nodev", "Every mount but the harmless devices is nodev",
	  "mount-without nodev /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty "
	  "/dev/pts",
	  BY_L1, .in_guest = GUEST_NEVER },
	{ "new-user-namespace", "No capability comes from a new user namespace", "user-namespace",
	  BY_L2, .optional = true, .in_guest = GUEST_NEVER },
	{ "capabilities", "Root's capabilities are dropped", "capabilities %root", BY_EACH,
	  .optional = true, .in_guest = GUEST_KERNEL, .root_may = true },
	{ "host-root", "The jail's user is not the host's root", "host-root %root", BY_L1,
	  .optional = true, .in_guest = GUEST_OUTER },
	{ "setuid", "The jail's user cannot become root", "become-root %root", BY_L1,
	  .optional = true, .in_guest = GUEST_KERNEL, .root_may = true },
	{ "groups", "Root's supplementary groups are dropped", "groups %root", BY_L1,
	  .optional = true },
	{ 0 },
};

const struct gate privilege_gate = {
	"PRIVILEGE",
	"A workload has no privilege, and can gain none",
	checks,
	prepare,
};
