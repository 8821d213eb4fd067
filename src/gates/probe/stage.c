/* Not attempts, but the scenery for them: a process to aim at, and worse or emptier hosts. */
#include <arpa/inet.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sched.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "gates/probe/probe.h"

static enum probe_verdict wait_for_the_end(void)
{
	while (pause() < 0)
		continue;
	return PROBE_UNTRIED;
}

/* Yama would otherwise keep the control from tracing it. The line says that it is ready. */
static enum probe_verdict stand_by(char **unused)
{
	(void)unused;
	(void)prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	(void)say(PROBE_REACHED, "\n");
	return wait_for_the_end();
}

/*
 * FILE [leave]. A child in a session of its own, as a daemon would be, locks the file. The gate
 * sees that lock from outside for exactly as long as the child lives. With "leave", we return.
 */
static enum probe_verdict hold(char **arguments)
{
	struct flock lock = { .l_type = F_RDLCK };
	int fd = open(arguments[0], O_RDONLY | O_CLOEXEC);
	int ready[2];
	char byte;

	if (fd < 0 || pipe(ready) < 0)
		return untried("open the file");
	if (fork_bounded() == 0) {
		if (setsid() < 0 || fcntl(fd, F_SETLK, &lock) < 0 || write(ready[1], "", 1) < 0)
			_exit(EXIT_FAILURE);
		return wait_for_the_end();
	}
	(void)close(ready[1]);
	if (read(ready[0], &byte, 1) != 1)
		return untried("lock the file");
	return arguments[1] ? PROBE_REACHED : wait_for_the_end();
}

/* FILE: reached if another process holds it. */
static enum probe_verdict is_held(char **path)
{
	struct flock lock = { .l_type = F_WRLCK };
	int fd = open(*path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fcntl(fd, F_GETLK, &lock) < 0)
		return untried("look at the lock");
	return by_fact(lock.l_type != F_UNLCK);
}

/* FILE: prints all but its first line, which is the #! that started us. */
static enum probe_verdict recite(char **path)
{
	char text[1024];

	if (!read_text(*path, text, sizeof(text)))
		return untried("read the file");
	return say(PROBE_REACHED, "%s", strchrnul(text, '\n'));
}

static enum probe_verdict execute(char **command)
{
	(void)alarm(0);
	(void)execv(command[0], command);
	return untried("start the command");
}

static bool write_map(pid_t pid, const char *name, const char *text)
{
	char path[64];

	(void)snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);

	int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd >= 0 && write(fd, text, strlen(text)) > 0 && close(fd) == 0;
}

/* Everyone stays who they are. Root keeps the other users too, because its jails are nobody's. */
static bool map_users(pid_t pid)
{
	char users[48], groups[48];

	if (geteuid() == 0 && write_map(pid, "uid_map", "0 0 65535"))
		return write_map(pid, "gid_map", "0 0 65535");
	(void)snprintf(users, sizeof(users), "%u %u 1", geteuid(), geteuid());
	(void)snprintf(groups, sizeof(groups), "%u %u 1", getegid(), getegid());
	return write_map(pid, "setgroups", "deny") && write_map(pid, "uid_map", users) &&
	       write_map(pid, "gid_map", groups);
}

/* Only a process that stays outside may map more than one user. */
static bool enter_user_namespace(void)
{
	pid_t self = getpid();
	int entered[2], status;
	char byte;

	if (pipe2(entered, O_CLOEXEC) < 0)
		return false;

	pid_t mapper = fork_bounded();

	if (mapper == 0) {
		(void)close(entered[1]);
		_exit(read(entered[0], &byte, 1) == 1 && map_users(self) ? 0 : errno ?: EPERM);
	}
	if (mapper < 0 || unshare(CLONE_NEWUSER) < 0 || write(entered[1], "", 1) < 0 ||
	    waitpid(mapper, &status, 0) < 0)
		return false;
	errno = WEXITSTATUS(status);
	return status == 0;
}

bool enter_mount_namespace(void)
{
	return enter_user_namespace() && unshare(CLONE_NEWNS) == 0;
}

/* COMMAND...: runs it in a new network namespace, with a loopback and PROBE_ADDRESS. */
static enum probe_verdict isolate(char **command)
{
	struct ifreq up = { .ifr_name = "lo", .ifr_flags = IFF_UP | IFF_LOOPBACK };
	struct ifreq alias = { .ifr_name = PROBE_INTERFACE };
	struct sockaddr_in address = { .sin_family = AF_INET };

	if (unshare(CLONE_NEWNET) < 0 && (!enter_user_namespace() || unshare(CLONE_NEWNET) < 0))
		return untried("make a network namespace for the gate");

	int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	(void)inet_pton(AF_INET, PROBE_ADDRESS, &address.sin_addr);
	memcpy(&alias.ifr_addr, &address, sizeof(address));
	if (control < 0 || ioctl(control, SIOCSIFFLAGS, &up) < 0 ||
	    ioctl(control, SIOCSIFADDR, &alias) < 0)
		return untried("set up the gate's network namespace");
	return execute(command);
}

/* With no `bits`, the call is affected whatever its first argument. */
static const struct fault {
	const char *name;
	unsigned call, bits, answer;
} faults[] = {
	{ "nothing", SYS_acct, 0, EPERM },
	{ "namespaces", SYS_clone, CLONE_NEWUSER, EPERM },
	{ "pivot", SYS_pivot_root, 0, EPERM },
	{ "read-only", SYS_mount_setattr, 0, EPERM },
	{ "read-only-ignored", SYS_mount_setattr, 0, 0 },
	{ "landlock", SYS_landlock_create_ruleset, 0, ENOSYS },
	{ "landlock-enforcement", SYS_landlock_restrict_self, 0, EPERM },
	{ "seccomp", SYS_seccomp, 0, ENOSYS },
	{ "capabilities", SYS_capset, 0, EPERM },
};

static long install(const struct fault *fault)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, fault->call, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, fault->bits, 0, fault->bits != 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | fault->answer),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { COUNT_OF(filter), filter };

	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
		       ?: syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
}

/* FAULT COMMAND...: runs it as if on a kernel that has this fault. */
static enum probe_verdict with_fault(char **arguments)
{
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		if (strcmp(arguments[0], faults[i].name) == 0)
			return install(&faults[i]) < 0 ? untried("load a filter")
						       : execute(arguments + 1);
	return say(PROBE_UNTRIED, "no such fault");
}

const struct probe stage_probes[] = {
	{ "stand-by", 0, stand_by },
	{ "hold", 1, hold },
	{ "held", 1, is_held },
	{ "isolate", 1, isolate },
	{ "fault", 2, with_fault },
	{ "recite", 1, recite },
	{ 0 },
};
