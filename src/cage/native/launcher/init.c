/* Init, once confined: serves commands, or starts the guest kernel that will. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"
#include "cage/native/launcher/serve.h"

static const struct launch *served;

static void lower_limit(int resource, uint64_t value)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0)
		give_up("resource limits", CANNOT_RUN);
	if (value < limit.rlim_max)
		limit.rlim_max = value;
	limit.rlim_cur = limit.rlim_max;
	if (setrlimit(resource, &limit) < 0)
		give_up("resource limits", CANNOT_RUN);
}

static void set_limits(const struct launch *launch)
{
	cpu_set_t cpus;
	int cpu_count = sched_getaffinity(0, sizeof(cpus), &cpus) ? CPU_SETSIZE : CPU_COUNT(&cpus);

	if (protects(launch, PROCESS_LIMIT))
		lower_limit(RLIMIT_NPROC, launch->setup.processes + 1); /* init counts too */
	if (!protects(launch, RLIMITS))
		return;
	lower_limit(RLIMIT_DATA, launch->setup.memory_bytes);
	lower_limit(RLIMIT_CPU, (launch->setup.lifetime_ms / 1000 + 1) * (uint64_t)cpu_count);
	lower_limit(RLIMIT_NOFILE, MAX_DESCRIPTORS);
	lower_limit(RLIMIT_CORE, 0);
	lower_limit(RLIMIT_RTPRIO, 0);
	lower_limit(RLIMIT_NICE, 0);
}

static pid_t start(int (*run)(void *job), void *job)
{
	pid_t child = fork();

	return child == 0 ? run(job) : child;
}

static char *prepare(uint32_t mark, const char *user, char *const *environment)
{
	const struct rlimit locks = { mark, mark };

	(void)user;
	(void)environment;
	if (syscall(SYS_prlimit64, 0, RLIMIT_LOCKS, &locks, NULL, served->filter_key) < 0)
		give_up("the limit on file locks", CANNOT_RUN);
	set_limits(served);
	if (protects(served, NEW_SESSION))
		(void)setsid();
	(void)prctl(PR_SET_DUMPABLE, 1); /* the witness reads the arguments of our exec */
	if (served->setup.for_gvisor && protects(served, USER_NAMESPACE) && !runsc_take_place())
		give_up("the place of runsc", CANNOT_RUN);
	return NULL;
}

/* For process 1, "everyone" ends at its namespace. */
static void kill_all(void)
{
	if (getpid() == 1)
		(void)kill(-1, SIGKILL);
}

static bool is_alone(void)
{
	siginfo_t any;

	return waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0;
}

/* Takes a table of descriptors of our own, and hands over. */
static void part_from_warden(const struct launch *launch)
{
	const unsigned unshare_first = 1U << 1;

	must(syscall(SYS_close_range, ~0U, ~0U, unshare_first), "unshare", "descriptors");
	must(write(launch->init_end, &launch->handover, sizeof(launch->handover)), "report to",
	     "the warden");
}

static void keep_only_requests(const struct launch *launch)
{
	if (protects(launch, CLOSED_DESCRIPTORS)) {
		close_all_but(launch->requests);
		return;
	}
	(void)close(WIRE_BROKER_FD);
	for (size_t slot = 0; slot < SLOT_COUNT; slot++)
		(void)close(launch->handover.slots[slot]);
}

void init_serve(const struct launch *launch)
{
	const struct server server = {
		launch->requests, launch->setup.memory_bytes, start, prepare, kill_all, is_alone
	};

	served = launch;
	part_from_warden(launch);
	if (has_guest(launch))
		runsc_serve(launch);
	keep_only_requests(launch);
	serve_commands(&server);
}
