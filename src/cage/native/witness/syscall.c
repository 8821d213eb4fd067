#include "cage/native/witness/syscall.h"

#include <linux/seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "cage/lineage.h"
#include "cage/witness/report.h"

int syscall_inner_id(const struct syscall *waiting, const char *field)
{
	char text[4096];

	(void)snprintf(text, sizeof(text), "/proc/%d/status", waiting->thread);

	OWNED(fd) int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);

	text[size > 0 ? size : 0] = '\0';

	/* The first line is a name that the process chose. */
	char *row = strstr(strchrnul(text, '\n'), field);

	if (!row)
		return 0;
	*strchrnul(row, '\n') = '\0';

	const char *innermost = strrchr(row, '\t');

	return innermost ? (int)strtol(innermost, NULL, 10) : 0;
}

/* Only ENOENT says that the wait is over. In doubt we report, since the syscall may yet go on. */
static bool still_waits(const struct syscall *waiting)
{
	int listener = waiting->witness->jail->slots[SLOT_WITNESS];

	return TEMP_FAILURE_RETRY(ioctl(listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &waiting->id)) ==
		       0 ||
	       errno != ENOENT;
}

bool syscall_origin(const struct syscall *waiting, struct origin *origin)
{
	struct rlimit marks = { 0 };

	(void)prlimit(waiting->thread, RLIMIT_LOCKS, NULL, &marks);
	origin->lineage = lineage_of(waiting->witness->jail, marks.rlim_cur);
	origin->pid = syscall_inner_id(waiting, "NStgid:");
	return still_waits(waiting);
}

void report_syscall(const struct syscall *waiting, struct jail_sighting sighting)
{
	struct witness *witness = waiting->witness;
	struct origin origin;

	if (!syscall_origin(waiting, &origin)) {
		/*
		 * The kernel itself named an escape, so that stands. So does the mark, the best
		 * that we have: or a process could die to have another command blamed.
		 */
		if (sighting.kind != JAIL_SAW_SYSCALL)
			return;
		origin.pid = 0;
	}
	if (!report_is_allowed(witness, origin.lineage, sighting.kind))
		return;
	witness->starting = sighting.kind == JAIL_SAW_EXEC ? waiting : NULL;
	report_sighting(witness, origin, sighting);
	witness->starting = NULL;
}

bool syscall_relabel(const struct syscall *waiting, uint64_t label)
{
	struct jail *jail = waiting->witness->jail;
	struct rlimit marks, before;
	size_t branch;

	if (prlimit(waiting->thread, RLIMIT_LOCKS, NULL, &marks) < 0 ||
	    !lineage_branch(jail, lineage_of(jail, marks.rlim_max), label, &branch))
		return false;
	marks.rlim_cur = lineage_mark(jail, branch);
	if (!still_waits(waiting) || prlimit(waiting->thread, RLIMIT_LOCKS, &marks, &before) < 0)
		return false;

	/*
	 * prlimit takes no pidfd, so the id may have passed to another process since still_waits.
	 * One of the host's is unharmed by a limit that the kernel ignores. But one of another
	 * command's would now outlive its own command's timeout.
	 */
	if (before.rlim_max != marks.rlim_max)
		jail_kill(jail);
	return still_waits(waiting);
}
