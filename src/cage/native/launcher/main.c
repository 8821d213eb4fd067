/* From the broker's first message to a jail that is ready. launcher.h has the whole picture. */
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

#include "cage/native/launcher/launcher.h"

/* Init is born in the first namespaces, which the builder shares. It makes the others meanwhile. */
#define FIRST_NAMESPACES (CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWCGROUP | CLONE_NEWNS)

/* The flags of clone(2) for all the namespaces that this jail has. */
static int namespaces_of(const struct launch *launch)
{
	static const struct {
		uint32_t protection;
		int flag;
	} namespaces[] = {
		{ PROTECTION_BIT(USER_NAMESPACE), CLONE_NEWUSER },
		{ PROTECTION_BIT(PID_NAMESPACE), CLONE_NEWPID },
		{ PROTECTION_BIT(CGROUP_NAMESPACE), CLONE_NEWCGROUP },
		{ PROTECTION_BIT(NETWORK_NAMESPACE), CLONE_NEWNET },
		{ PROTECTION_BIT(IPC_NAMESPACE), CLONE_NEWIPC },
		{ PROTECTION_BIT(UTS_NAMESPACE), CLONE_NEWUTS },
	};
	int flags = has_own_mounts(launch) ? CLONE_NEWNS : 0;

	for (size_t i = 0; i < COUNT_OF(namespaces); i++)
		if (launch->protections & namespaces[i].protection)
			flags |= namespaces[i].flag;
	return flags;
}

static void receive_setup(struct launch *launch)
{
	static char message[WIRE_MAX_BYTES];
	const size_t head = sizeof(launch->setup);
	ssize_t size = wire_receive(WIRE_BROKER_FD, message, sizeof(message), NULL, 0);
	char *strings[5];

	memcpy(&launch->setup, message, head);
	if (size <= (ssize_t)head || launch->setup.mode >= JAIL_MODE_COUNT ||
	    wire_split(message + head, (size_t)size - head, strings, COUNT_OF(strings)) != 4)
		fail("the launcher got no settings; only agent-cage of the same build starts it");
	launch->protections = protections_in(launch->setup.mode, launch->setup.for_gvisor);
	launch->bare_workspace = strings[0];
	launch->delegated_cgroup = strings[1];
	launch->workdir = strings[2];
	launch->image = strings[3];
}

static void take_layout(struct launch *launch)
{
	for (size_t i = 0; i < layout_row_count; i++) {
		struct layout_row row = layout_rows[i];

		if (row.kind == LAYOUT_WORKSPACE)
			row.path = launch->workdir;
		/* The kernel lets runsc mount a /proc only where one is wholly in view. */
		if (row.kind == LAYOUT_MASK && launch->setup.for_gvisor &&
		    layout_paths_meet(row.path, "/proc"))
			continue;
		if (layout_row_applies(&row, launch->setup.scratch_home))
			launch->rows[launch->row_count++] = row;
	}
}

static struct layout_row row_from_step(char *const *strings)
{
	struct layout_row row = { .kind = (enum layout_kind)strings[0][0],
				  .source = strings[1],
				  .path = strings[2] };

	if (row.kind == LAYOUT_BIND)
		row.access = ACCESS_RUN;
	else if (row.kind != LAYOUT_LINK && row.kind != LAYOUT_MASK && row.kind != LAYOUT_LAYER)
		fail("unknown step for %s", row.path);
	return row;
}

static void receive_steps(struct launch *launch)
{
	static char message[WIRE_MAX_BYTES];
	static char *strings[3 * WIRE_MAX_STEPS + 1];
	ssize_t size = wire_receive(WIRE_BROKER_FD, message, sizeof(message), NULL, 0);
	size_t count = size > 0 ? wire_split(message, (size_t)size, strings, COUNT_OF(strings)) : 0;

	if (count == 0 || count % 3 != 0)
		fail("the launcher got no plan of the root");
	for (size_t i = 0; i < count; i += 3)
		launch->rows[launch->row_count++] = row_from_step(&strings[i]);
}

static bool set_for_init(const struct launch *launch, const char *file, const char *text)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%d/%s", launch->init, file);
	return write_text(AT_FDCWD, path, text);
}

static void map_id(const struct launch *launch, const char *file, unsigned host_id)
{
	char line[64];

	(void)snprintf(line, sizeof(line), "%d %u 1", JAIL_USER_ID, host_id);
	if (!set_for_init(launch, file, line))
		fail_at(launch->from_host_root ? FAILED_MAP_FOR_ROOT : FAILED_OTHER,
			"cannot write the jail's %s for id %u: %m", file, host_id);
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
	struct pollfd go = { .fd = launch->init_end, .events = POLLIN };

	must(poll(&go, 1, -1), "wait for", "the id maps");
	if (!protects(launch, USER_NAMESPACE))
		return;
	if (launch->from_host_root)
		must(setgroups(0, NULL), "drop", "supplementary groups");
	must(setresgid(JAIL_USER_ID, JAIL_USER_ID, JAIL_USER_ID), "take", "the jail's group");
	must(setresuid(JAIL_USER_ID, JAIL_USER_ID, JAIL_USER_ID), "become", "the jail's user");
	die_with_warden(launch);
}

static noreturn void run_builder(struct launch *launch)
{
	die_with_warden(launch);
	take_layout(launch);
	receive_steps(launch);
	root_open_sources(launch); /* while we can still walk the operator's folders */
	become_jail_user(launch);
	root_build(launch);
	check_mounts(launch);
	if (protects(launch, LANDLOCK))
		landlock_prepare(launch);
	must(write(launch->handover.slots[SLOT_INIT], &launch->handover, sizeof(launch->handover)),
	     "report to", "init");
	_exit(0);
}

static void await_builder(struct launch *launch, pid_t builder)
{
	struct handover own = launch->handover;
	int status = -1;

	if (waitpid(builder, &status, 0) != builder || status != 0 ||
	    read(launch->requests, &launch->handover, sizeof(own)) != sizeof(own))
		_exit(EXIT_SETUP_FAILED);
	for (size_t slot = 0; slot < SLOT_COUNT; slot++)
		if (own.slots[slot] >= 0)
			launch->handover.slots[slot] = own.slots[slot];
}

/* Left alone, the scheduler often queues a new child behind its parent. */
static void move_to_another_processor(pid_t process)
{
	cpu_set_t others;

	if (sched_getaffinity(0, sizeof(others), &others) < 0)
		return;
	CPU_CLR((size_t)sched_getcpu(), &others);
	(void)sched_setaffinity(process, sizeof(others), &others);
}

static noreturn void run_init(struct launch *launch)
{
	die_with_warden(launch);

	pid_t builder = must(syscall(SYS_clone, CLONE_FILES | CLONE_FS | SIGCHLD, 0, 0, 0, 0),
			     "start", "the builder");

	if (builder == 0)
		run_builder(launch);
	move_to_another_processor(builder);
	if (unshare(namespaces_of(launch) & ~FIRST_NAMESPACES) < 0)
		fail_at(FAILED_NAMESPACES, "cannot create namespaces: %m");
	if (protects(launch, UTS_NAMESPACE))
		must(sethostname(JAIL_HOSTNAME, strlen(JAIL_HOSTNAME)), "set", "the host name");
	network_set_up(launch);
	become_jail_user(launch);
	/* The first namespace has its root at the broker's cgroup, which we have left by now. */
	if (*launch->delegated_cgroup && protects(launch, CGROUP_NAMESPACE))
		must(unshare(CLONE_NEWCGROUP), "hide", "the jail's cgroup");
	confine_begin(launch);
	await_builder(launch, builder);
	if (has_guest(launch))
		runsc_receive();
	confine_finish(launch);
	init_serve(launch);
}

static void start_init(struct launch *launch)
{
	long flags =
		(namespaces_of(launch) & FIRST_NAMESPACES) | CLONE_FILES | CLONE_PIDFD | SIGCHLD;

	/* Not clone3, which container runtimes refuse. The first three arguments are portable. */
	launch->init = (pid_t)syscall(SYS_clone, flags, NULL, &launch->init_pidfd, NULL, NULL);
	if (launch->init < 0)
		fail_at(FAILED_NAMESPACES, "cannot create user namespaces: %m");
	if (launch->init == 0)
		run_init(launch);
	if (protects(launch, USER_NAMESPACE)) {
		if (!launch->from_host_root && !set_for_init(launch, "setgroups", "deny"))
			fail("cannot write the jail's setgroups: %m");
		map_id(launch, "uid_map", launch->host_uid);
		map_id(launch, "gid_map", launch->host_gid);
	}
	/* If memory that no limit counts runs out, the jail goes and the broker stays. */
	(void)set_for_init(launch, "oom_score_adj", "1000");
	cgroup_enter(launch);
	must(write(launch->warden_end, "", 1), "release", "init");
}

static void make_channels(struct launch *launch)
{
	const int type = SOCK_SEQPACKET | SOCK_CLOEXEC;
	int pace[2], requests[2];

	must(socketpair(AF_UNIX, type, 0, pace), "make", "a socket pair");
	must(socketpair(AF_UNIX, type, 0, requests), "make", "a socket pair");
	launch->warden_end = pace[0];
	launch->init_end = pace[1];
	launch->requests = requests[0];
	memset(&launch->handover, -1, sizeof(launch->handover));
	launch->handover.slots[SLOT_INIT] = requests[1];
	launch->handover.features = confine_find_features();
	launch->handover.landlock_abi = 0;
	launch->warden_pidfd = must(syscall(SYS_pidfd_open, getpid(), 0), "open", "a pidfd");
}

static void await_handover(struct launch *launch)
{
	struct pollfd waits[] = { { .fd = launch->warden_end, .events = POLLIN },
				  { .fd = launch->init_pidfd, .events = POLLIN } };

	(void)poll(waits, COUNT_OF(waits), -1);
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
				    .features = launch->handover.features,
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
	(void)sigdelset(&handled, SIGPIPE); /* only blocked */
	return must(signalfd(-1, &handled, SFD_CLOEXEC), "watch", "signals");
}

int main(void)
{
	static struct launch launch;

	protect_relocations();
	receive_setup(&launch);
	if (protects(&launch, CLOSED_DESCRIPTORS))
		close_all_but(WIRE_BROKER_FD);
	must(fcntl(WIRE_BROKER_FD, F_SETFD, FD_CLOEXEC), "keep", "the broker's socket private");
	(void)umask(022);

	int signals = detach(&launch);

	launch.from_host_root = protects(&launch, USER_NAMESPACE) && wire_is_host_root();
	launch.host_uid = launch.from_host_root ? JAIL_ID_FOR_ROOT : geteuid();
	launch.host_gid = launch.from_host_root ? JAIL_ID_FOR_ROOT : getegid();
	make_channels(&launch);
	runsc_open_image(&launch);
	start_init(&launch);
	await_handover(&launch);
	report_ready(&launch);
	warden_serve(&launch, signals);
}
