/* A cgroup v2 for one jail, beneath one that the operator delegated. No other is touched. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

static char own_path[PATH_MAX];

static bool set_number(const struct launch *launch, const char *file, uint64_t value)
{
	char text[24];

	(void)snprintf(text, sizeof(text), "%" PRIu64, value);
	return write_text(launch->cgroup, file, text);
}

void cgroup_enter(struct launch *launch)
{
	launch->cgroup = -1;
	if (*launch->delegated_cgroup == '\0' || !protects(launch, MEMORY_WATCHDOG))
		return;
	(void)snprintf(own_path, sizeof(own_path), "%s/agent-cage-%d-%" PRIu64,
		       launch->delegated_cgroup, getpid(), now_ms());
	if (mkdir(own_path, 0755) < 0)
		fail_at(FAILED_CGROUP, "cannot make the cgroup %s: %m", own_path);
	launch->cgroup = open(own_path, O_PATH | O_CLOEXEC);
	if (launch->cgroup < 0)
		fail_at(FAILED_CGROUP, "cannot open the cgroup %s: %m", own_path);
	(void)set_number(launch, "memory.swap.max", 0); /* absent where swap is not accounted */
	if (!set_number(launch, "memory.max", launch->setup.memory_bytes) ||
	    !set_number(launch, "cgroup.procs", (uint64_t)launch->init)) {
		cgroup_remove(launch);
		fail_at(FAILED_CGROUP, "cannot limit memory in the cgroup %s",
			launch->delegated_cgroup);
	}
}

uint64_t cgroup_memory_kills(const struct launch *launch)
{
	char events[512];

	if (launch->cgroup < 0 ||
	    !read_text(launch->cgroup, "memory.events", events, sizeof(events)))
		return 0;
	return number_after(events, "\noom_kill ");
}

void cgroup_remove(const struct launch *launch)
{
	if (launch->cgroup >= 0)
		(void)rmdir(own_path);
}
