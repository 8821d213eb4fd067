/* A cgroup v2 for one jail, beneath one that the operator delegated. No other is touched. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

#define PREFIX "agent-cage-"

static char own_path[PATH_MAX];

static bool set_number(const struct launch *launch, const char *file, uint64_t value)
{
	char text[24];

	(void)snprintf(text, sizeof(text), "%" PRIu64, value);
	return write_text(launch->cgroup, file, text);
}

/* A warden that was killed could not remove its own. The kernel removes none that is in use. */
static void remove_abandoned(const char *delegated)
{
	DIR *folder = opendir(delegated);

	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));) {
		if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0)
			continue;

		char *rest;
		long warden = strtol(entry->d_name + strlen(PREFIX), &rest, 10);

		if (warden > 0 && *rest == '-' && kill((pid_t)warden, 0) < 0 && errno == ESRCH)
			(void)unlinkat(dirfd(folder), entry->d_name, AT_REMOVEDIR);
	}
	(void)closedir(folder);
}

void cgroup_enter(struct launch *launch)
{
	launch->cgroup = -1;
	if (*launch->delegated_cgroup == '\0' || !protects(launch, MEMORY_WATCHDOG))
		return;
	remove_abandoned(launch->delegated_cgroup);
	(void)snprintf(own_path, sizeof(own_path), "%s/" PREFIX "%d-%" PRIu64,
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
