/* The server and the reaper: the namespaces that commands live in, and what each starts with. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/mount.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cage/gvisor/guest/guest.h"
#include "cage/native/launcher/serve.h"

#define MAX_KILL_PASSES 2000
#define CHILD_STACK_BYTES (128 * 1024)
#define LONGEST_START_MS 10000

#define BIT(capability) (1ULL << (capability))
#define DOCKER_CAPABILITIES                                                                    \
	(BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_FSETID) |          \
	 BIT(CAP_KILL) | BIT(CAP_SETGID) | BIT(CAP_SETUID) | BIT(CAP_SETPCAP) |                \
	 BIT(CAP_NET_BIND_SERVICE) | BIT(CAP_NET_RAW) | BIT(CAP_SYS_CHROOT) | BIT(CAP_MKNOD) | \
	 BIT(CAP_AUDIT_WRITE) | BIT(CAP_SETFCAP))

/* The second does nothing in a guest, but who lacks it cannot trace who has it. */
#define PRIVILEGED_CAPABILITIES (BIT(CAP_SYS_ADMIN) | BIT(CAP_WAKE_ALARM))

static const struct guest *served;
static int members, counter; /* files of the cgroup, opened while we may */

/* The child that the server waits for, or 0. The keeper sees it too. */
static volatile pid_t *starting;

/* As vfork does, since a copy of our memory would cost as much as all the rest of a command. */
static pid_t start(int (*run)(void *job), void *job)
{
	static _Alignas(16) char stack[CHILD_STACK_BYTES];
	pid_t child = clone(run, stack + sizeof(stack),
			    CLONE_VM | CLONE_VFORK | CLONE_PARENT_SETTID | SIGCHLD, job, starting);

	*starting = 0;
	return child;
}

void commands_free_server(void)
{
	static pid_t seen;
	static uint64_t since_ms;
	pid_t child = *starting;

	if (child != seen) {
		seen = child;
		since_ms = now_ms();
	} else if (child > 0 && now_ms() - since_ms > LONGEST_START_MS) {
		(void)kill(child, SIGKILL);
	}
}

uint64_t commands_count(int file)
{
	char text[24] = "";

	return pread(file, text, sizeof(text) - 1, 0) > 0 ? strtoull(text, NULL, 10) : UINT64_MAX;
}

/* Setting either seems to succeed, since sudo and PAM set every limit. */
static bool fix_mark(uint32_t mark)
{
#define LOAD(member, offset) \
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member) + (offset))
#define IF(value, yes, no) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, yes, no)
	struct sock_filter steps[] = {
		LOAD(nr, 0),
		IF(SYS_setrlimit, 0, 2),
		LOAD(args[0], 0),
		BPF_STMT(BPF_JMP | BPF_JA, 6),
		IF(SYS_prlimit64, 0, 8),
		LOAD(args[2], 0), /* the new limit, or NULL */
		IF(0, 0, 2),
		LOAD(args[2], sizeof(uint32_t)),
		IF(0, 4, 0),
		LOAD(args[1], 0),
		IF(RLIMIT_RSS, 1, 0),
		IF(RLIMIT_MEMLOCK, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	const struct sock_fprog program = { COUNT_OF(steps), steps };
	const struct rlimit limit = { GUEST_MARK_BASE + mark, GUEST_MARK_BASE + mark };
	const struct rlimit seal = { GUEST_MARK_BASE - mark, GUEST_MARK_BASE - mark };

	return syscall(SYS_prlimit64, 0, RLIMIT_RSS, &limit, NULL) == 0 &&
	       syscall(SYS_prlimit64, 0, RLIMIT_MEMLOCK, &seal, NULL) == 0 &&
	       syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}

/* Returns the setting for its home. */
static char *become_user(const char *text)
{
	static char home[PATH_MAX + sizeof("HOME=")];
	struct user user;

	if (!user_find(text, &user)) {
		(void)dprintf(STDERR_FILENO, "%s: no such user or group\n", text);
		_exit(CANNOT_RUN);
	}
	if (setgroups(user.group_count, user.groups) < 0 ||
	    setresgid(user.gid, user.gid, user.gid) < 0 ||
	    setresuid(user.uid, user.uid, user.uid) < 0)
		give_up(text, CANNOT_RUN);
	(void)snprintf(home, sizeof(home), "HOME=%s", user.home);
	return home;
}

/* The vault's group goes as the command becomes its user. */
static void drop_privilege(void)
{
	if (prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN) < 0 || prctl(PR_CAPBSET_DROP, CAP_WAKE_ALARM) < 0)
		give_up("the command's capabilities", CANNOT_RUN);
}

/* The exec then leaves root the bounding set's capabilities, and any other user none. */
static char *prepare(uint32_t mark, const char *user, char *const *environment)
{
	/* gVisor makes the host's side non-blocking, and takes that over for a second copy. */
	for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
		(void)fcntl(fd, F_SETFL, 0);
	if (!fix_mark(mark) || write(members, "0", 1) != 1)
		give_up("the command's limits", CANNOT_RUN);
	(void)syscall(GUEST_MARK_CALL, mark);
	(void)setsid();
	if (chdir(served->workdir) < 0)
		give_up(served->workdir, CANNOT_RUN);
	if (!served->setup.has_root)
		return NULL;

	if (user && served->setup.has_vault)
		drop_privilege();

	char *home = user ? become_user(*user ? user : served->user) : "HOME=/root";

	for (; *environment; environment++)
		if (strncmp(*environment, "HOME=", strlen("HOME=")) == 0)
			return NULL;
	return home;
}

/* Only the workload's processes take our signals. gVisor's "everyone" can miss a new child. */
static void kill_all(void)
{
	for (int pass = 0; pass < MAX_KILL_PASSES; pass++) {
		(void)kill(-1, SIGKILL);
		if (commands_count(counter) == 0)
			return;
		(void)usleep(250);
	}
}

/* A command that has only just started is our child, but not yet in the cgroup. */
static bool is_alone(void)
{
	siginfo_t any;

	return waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) < 0 &&
	       commands_count(counter) == 0;
}

/* The keeper reports a full layer, and must learn when there is room again. */
static bool layer_needs_a_look(void)
{
	static bool was_full;
	struct statvfs room;
	bool is_full = served->setup.has_root && statvfs("/", &room) == 0 && room.f_bavail == 0;
	bool has_changed = is_full != was_full;

	was_full = is_full;
	return has_changed;
}

static bool needs_no_census(void)
{
	return !layer_needs_a_look() && is_alone();
}

static void signal_to(int socket)
{
	must(write(socket, "", 1), "pace", "the guest's set-up");
}

static void await(int socket)
{
	char byte;

	if (read(socket, &byte, 1) != 1)
		fail("a process of the guest ended during set-up");
}

static noreturn void be_reaper(int to_server)
{
	const unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;

	must(chroot("."), "enter", "the workload's root");
	mount_or_fail("proc", "/proc", "proc", flags | (served->setup.has_root ? 0 : MS_RDONLY),
		      NULL);
	must(setresgid(GUEST_KEEPER_ID, GUEST_KEEPER_ID, GUEST_KEEPER_ID), "take", "our group");
	must(setresuid(GUEST_KEEPER_ID, GUEST_KEEPER_ID, GUEST_KEEPER_ID), "take", "our id");
	(void)signal(SIGCHLD, SIG_IGN); /* then the kernel reaps */
	signal_to(to_server);
	/* /proc shows them to the workload. gVisor 20240729 takes a greater end for -1. */
	(void)syscall(SYS_close_range, 0, INT_MAX, 0);
	for (;;)
		(void)pause();
}

static void start_reaper(void)
{
	int pace[2];

	must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pace), "make", "a socket pair");
	must(unshare(CLONE_NEWPID), "make", "the guest's PID namespace");

	/* With no signal for its end, only a wait for every kind of child would count it. */
	if (must(syscall(SYS_clone, 0, 0, 0, 0, 0), "start", "the reaper") == 0)
		be_reaper(pace[1]);
	(void)close(pace[1]);
	await(pace[0]);
	(void)close(pace[0]);
}

static noreturn void be_server(int to_keeper)
{
	const struct server server = {
		GUEST_REQUESTS_FD, served->setup.memory_bytes, start, prepare, kill_all,
		needs_no_census
	};
	const rlim_t most = served->setup.processes + 1; /* one of ours counts too */
	const struct rlimit processes = { most, most };
	const struct rlimit unlimited = { RLIM_INFINITY, RLIM_INFINITY };
	const uint64_t kept = (served->setup.has_root ? DOCKER_CAPABILITIES : 0) |
			      (served->setup.has_vault ? PRIVILEGED_CAPABILITIES : 0);
	const unsigned id = served->setup.has_root ? 0 : JAIL_USER_ID;

	members =
		must(open(STAGE_CGROUP "/cgroup.procs", O_WRONLY | O_CLOEXEC), "open", "a cgroup");
	counter =
		must(open(STAGE_CGROUP "/pids.current", O_RDONLY | O_CLOEXEC), "open", "a cgroup");
	must(unshare(CLONE_NEWNS), "make", "the guest's mount namespace");
	must(chdir(STAGE_ROOT), "enter", "the workload's root");
	must(setrlimit(RLIMIT_MEMLOCK, &unlimited), "lift", "the limit on locked memory");
	start_reaper();
	if (served->setup.has_vault)
		must(setgroups(1, (const gid_t[]){ GUEST_KEEPER_ID }), "join", "the vault's group");
	must(unshare(CLONE_NEWUSER), "make", "the guest's user namespace");
	must(chroot("."), "enter", "the workload's root"); /* guest.h says why not pivot_root */
	signal_to(to_keeper);
	await(to_keeper);
	must(setresgid(id, id, id), "take", "the workload's group");
	must(setresuid(id, id, id), "become", "the workload's user");
	must(prctl(PR_SET_DUMPABLE, 0), "shield", "the server");
	must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "set", "no_new_privs");
	for (unsigned long each = 0; prctl(PR_CAPBSET_READ, each) >= 0; each++)
		if (!(kept & BIT(each)))
			must(prctl(PR_CAPBSET_DROP, each), "drop", "a capability");
	must(setrlimit(RLIMIT_NPROC, &processes), "limit", "the guest's processes");
	must(fcntl(GUEST_REQUESTS_FD, F_SETFD, FD_CLOEXEC), "keep", "the broker's socket private");
	(void)umask(022);
	signal_to(to_keeper);
	(void)close(to_keeper);
	(void)close(GUEST_KEEPER_FD);
	serve_commands(&server);
}

/* The files that the host shares are the guest kernel's root's, so without root that is `agent`. */
static void map_ids(pid_t server, const char *file)
{
	char path[64], line[64];

	(void)snprintf(path, sizeof(path), "/proc/%d/%s", server, file);
	if (served->setup.has_root)
		(void)snprintf(line, sizeof(line), "0 0 %u\n", GUEST_KEEPER_ID);
	else
		(void)snprintf(line, sizeof(line), "%d 0 1\n", JAIL_USER_ID);
	if (!write_text(AT_FDCWD, path, line))
		fail("cannot write the guest's %s: %m", file);
}

void commands_start(const struct guest *guest)
{
	int pace[2];

	served = guest;
	starting = mmap(NULL, sizeof(*starting), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	must(starting == MAP_FAILED ? -1 : 0, "share", "memory");
	must(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pace), "make", "a socket pair");

	/* gVisor may count commands' processes with the server, so it is born to an id apart. */
	must(setreuid(GUEST_KEEPER_ID + 1, (uid_t)-1), "take", "the server's id");

	pid_t server = must(fork(), "start", "the guest's server");

	must(setresuid(GUEST_KEEPER_ID, 0, GUEST_KEEPER_ID), "take", "the keeper's id");
	(void)close(pace[server == 0 ? 0 : 1]);
	if (server == 0)
		be_server(pace[1]);
	(void)close(GUEST_REQUESTS_FD);
	await(pace[0]);
	map_ids(server, "uid_map");
	map_ids(server, "gid_map");
	signal_to(pace[0]);
	await(pace[0]);
	(void)close(pace[0]);
}
