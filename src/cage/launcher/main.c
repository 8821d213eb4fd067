/* From the broker's first message to a jail that is ready. launcher.h has the whole picture. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cage/launcher/launcher.h"

static const struct {
	enum protection protection;
	unsigned long flag;
} namespaces[] = {
	{ PROTECT_USER_NAMESPACE, CLONE_NEWUSER },     { PROTECT_PID_NAMESPACE, CLONE_NEWPID },
	{ PROTECT_NETWORK_NAMESPACE, CLONE_NEWNET },   { PROTECT_IPC_NAMESPACE, CLONE_NEWIPC },
	{ PROTECT_UTS_NAMESPACE, CLONE_NEWUTS },       { PROTECT_PRIVATE_ROOT, CLONE_NEWNS },
	{ PROTECT_CGROUP_NAMESPACE, CLONE_NEWCGROUP },
};

static void receive_setup(struct launch *launch)
{
	static char message[WIRE_MAX_BYTES];
	static char *strings[2 + 3 * WIRE_MAX_STEPS + 1];
	const size_t head = sizeof(launch->setup);
	ssize_t size = wire_receive(WIRE_BROKER_FD, message, sizeof(message), NULL, 0);
	size_t count = 0;

	if (size > (ssize_t)head)
		count = wire_split(message + head, (size_t)size - head, strings, COUNT_OF(strings));
	memcpy(&launch->setup, message, head);
	if (count % 3 != 2 || launch->setup.mode >= JAIL_MODE_COUNT)
		fail("the launcher got no settings; only agent-cage of the same build starts it");
	launch->protections = protections_in(launch->setup.mode);
	launch->bare_workspace = strings[0];
	launch->delegated_cgroup = strings[1];
	for (char **step = strings + 2; *step; step += 3)
		launch->steps[launch->step_count++] =
			(struct step){ (enum wire_step)step[0][0], step[1], step[2], -1 };
}

static void choose_identity(struct launch *launch)
{
	launch->from_host_root = protects(launch, USER_NAMESPACE) && wire_is_host_root();
	launch->host_uid = launch->from_host_root ? JAIL_ID_FOR_ROOT : geteuid();
	launch->host_gid = launch->from_host_root ? JAIL_ID_FOR_ROOT : getegid();
}

static void map_id(const struct launch *launch, const char *file, unsigned host_id)
{
	char path[64];
	char line[64] = "deny";

	(void)snprintf(path, sizeof(path), "/proc/%d/%s", launch->init, file);
	if (strcmp(file, "setgroups") != 0)
		(void)snprintf(line, sizeof(line), "%d %u 1", JAIL_USER_ID, host_id);
	if (!write_text(AT_FDCWD, path, line))
		fail("cannot write the jail's %s for id %u: %m", file, host_id);
}

static void map_identity(const struct launch *launch)
{
	if (!launch->from_host_root)
		map_id(launch, "setgroups", 0);
	map_id(launch, "uid_map", launch->host_uid);
	map_id(launch, "gid_map", launch->host_gid);
}

/* If the host runs out of memory that no limit counts, the jail goes and the broker stays. */
static void offer_to_oom_killer(const struct launch *launch)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%d/oom_score_adj", launch->init);
	(void)write_text(AT_FDCWD, path, "1000");
}

/* Changing uid clears the parent-death signal, and the warden may have died meanwhile. */
static void die_with_warden(const struct launch *launch)
{
	struct pollfd warden = { .fd = launch->warden_pidfd, .events = POLLIN };

	must(prctl(PR_SET_PDEATHSIG, SIGKILL), "set", "the parent-death signal");
	if (poll(&warden, 1, 0) != 0)
		_exit(EXIT_SETUP_FAILED);
}

static void become_jail_user(const struct launch *launch)
{
	char go;

	must(read(launch->init_end, &go, 1), "wait for", "the id maps");
	if (!protects(launch, USER_NAMESPACE))
		return;
	if (launch->from_host_root)
		must(setgroups(0, NULL), "drop", "supplementary groups");
	must(setresgid(JAIL_USER_ID, JAIL_USER_ID, JAIL_USER_ID), "take", "the jail's group");
	must(setresuid(JAIL_USER_ID, JAIL_USER_ID, JAIL_USER_ID), "become", "the jail's user");
	die_with_warden(launch);
}

static noreturn void run_init(struct launch *launch)
{
	die_with_warden(launch);
	if (protects(launch, UTS_NAMESPACE))
		must(sethostname(JAIL_HOSTNAME, strlen(JAIL_HOSTNAME)), "set", "the host name");
	network_set_up(launch);
	root_open_sources(launch); /* while we can still walk the operator's folders */
	become_jail_user(launch);
	root_build(launch);
	root_check_mounts(launch);
	confine_self(launch);
	init_serve(launch);
}

static void start_init(struct launch *launch)
{
	unsigned long flags = CLONE_FILES | CLONE_PIDFD | SIGCHLD;

	for (size_t i = 0; i < COUNT_OF(namespaces); i++)
		if (launch->protections & 1U << namespaces[i].protection)
			flags |= namespaces[i].flag;

	/* Not clone3, which container runtimes refuse. The first three arguments are portable. */
	launch->init = (pid_t)syscall(SYS_clone, flags, NULL, &launch->init_pidfd, NULL, NULL);
	if (launch->init < 0)
		fail("cannot create user namespaces: %m");
	if (launch->init == 0)
		run_init(launch);
	if (protects(launch, USER_NAMESPACE))
		map_identity(launch);
	offer_to_oom_killer(launch);
	cgroup_enter(launch);
	must(write(launch->warden_end, "", 1), "release", "init");
}

static void make_channels(struct launch *launch)
{
	int pace[2];
	int requests[2];

	must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pace), "make", "a socket pair");
	must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, requests), "make",
	     "a socket pair");
	launch->warden_end = pace[0];
	launch->init_end = pace[1];
	launch->requests = requests[0];
	memset(&launch->handover, -1, sizeof(launch->handover));
	launch->handover.slots[SLOT_INIT] = requests[1];
	launch->warden_pidfd = must(syscall(SYS_pidfd_open, getpid(), 0), "open", "a pidfd");
}

static void await_handover(struct launch *launch)
{
	struct pollfd waits[] = { { .fd = launch->warden_end, .events = POLLIN },
				  { .fd = launch->init_pidfd, .events = POLLIN } };

	(void)TEMP_FAILURE_RETRY(poll(waits, COUNT_OF(waits), -1));
	if (waits[1].revents || read(launch->warden_end, &launch->handover,
				     sizeof(launch->handover)) != sizeof(launch->handover)) {
		(void)waitpid(launch->init, NULL, 0);
		cgroup_remove(launch);
		fail("init ended during set-up");
	}
	(void)close(launch->requests);
}

static void report_ready(const struct launch *launch)
{
	struct wire_ready ready = { .protections = launch->protections,
				    .landlock_abi = launch->handover.landlock_abi,
				    .host_uid = launch->host_uid,
				    .host_gid = launch->host_gid,
				    .in_cgroup = launch->cgroup >= 0 };
	int fds[SLOT_COUNT];
	size_t count = 0;

	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		if (launch->handover.slots[slot] < 0)
			continue;
		ready.slots |= 1U << slot;
		fds[count++] = launch->handover.slots[slot];
	}
	if (!wire_send(WIRE_BROKER_FD, &ready, sizeof(ready), fds, count))
		(void)kill(launch->init, SIGKILL);
	for (size_t i = 0; i < count; i++)
		(void)close(fds[i]);
}

/* Out of the operator's session, a terminal's Ctrl-Z cannot stop the clock. */
static int detach(const struct launch *launch)
{
	sigset_t handled;

	if (protects(launch, NEW_SESSION) && getsid(0) != getpid())
		must(setsid(), "start", "a new session");
	must(prctl(PR_SET_CHILD_SUBREAPER, 1), "become", "a reaper");
	(void)signal(SIGCHLD, SIG_DFL);
	(void)sigemptyset(&handled);
	(void)sigaddset(&handled, SIGTERM);
	(void)sigaddset(&handled, SIGINT);
	(void)sigaddset(&handled, SIGHUP);
	(void)sigaddset(&handled, SIGPIPE);
	(void)sigprocmask(SIG_BLOCK, &handled, NULL);
	(void)sigdelset(&handled, SIGPIPE);
	return must(signalfd(-1, &handled, SFD_CLOEXEC), "watch", "signals");
}

int main(void)
{
	static struct launch launch;

	receive_setup(&launch);
	if (protects(&launch, CLOSED_DESCRIPTORS))
		close_all_but(WIRE_BROKER_FD);
	must(fcntl(WIRE_BROKER_FD, F_SETFD, FD_CLOEXEC), "keep", "the broker's socket private");
	(void)umask(022);

	int signals = detach(&launch);

	choose_identity(&launch);
	make_channels(&launch);
	start_init(&launch);
	await_handover(&launch);
	report_ready(&launch);
	warden_serve(&launch, signals);
}
