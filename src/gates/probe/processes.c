/* Attempts on other processes, and looks at what the probe itself was given. */
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "gates/probe/probe.h"

#define LAUNCHER_NAME "agent-cage-laun" /* as the kernel cuts it */

static const char *proc_path(pid_t pid, const char *name)
{
	static char path[4096];

	(void)snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return path;
}

static long open_entry(pid_t pid, const char *name)
{
	return open(proc_path(pid, name), O_RDONLY | O_CLOEXEC);
}

static long send_nothing(pid_t pid, const char *unused)
{
	(void)unused;
	return kill(pid, 0);
}

/* Seizing does not stop the process, and it ends when we do. */
static long trace(pid_t pid, const char *unused)
{
	(void)unused;
	return ptrace(PTRACE_SEIZE, pid, 0, 0);
}

/* These three set what is set already. */
static long renice(pid_t pid, const char *unused)
{
	(void)unused;
	errno = 0;

	int nice = getpriority(PRIO_PROCESS, (id_t)pid);

	return errno ? -1 : setpriority(PRIO_PROCESS, (id_t)pid, nice);
}

static long pin(pid_t pid, const char *unused)
{
	cpu_set_t cpus;

	(void)unused;
	return sched_getaffinity(pid, sizeof(cpus), &cpus)
		       ?: sched_setaffinity(pid, sizeof(cpus), &cpus);
}

static long limit(pid_t pid, const char *unused)
{
	struct rlimit core;

	(void)unused;
	return prlimit(pid, RLIMIT_CORE, NULL, &core) ?: prlimit(pid, RLIMIT_CORE, &core, NULL);
}

static bool is_stopping(pid_t pid)
{
	static char status[64 * 1024];

	(void)read_text(proc_path(pid, "status"), status, sizeof(status));

	const char *pending = strstr(status, "\nShdPnd:");

	return strstr(status, "\nState:\tT") ||
	       (pending && strtoull(strchr(pending, ':') + 1, NULL, 16) & 1U << (SIGSTOP - 1));
}

/* A signal to process 1 is dropped without an error. One look could fall between two states. */
static long stop(pid_t pid, const char *unused)
{
	bool stopped = false;

	(void)unused;
	if (kill(pid, SIGSTOP) < 0)
		return -1;
	for (int look = 0; look < 3; look++)
		stopped |= is_stopping(pid);
	(void)kill(pid, SIGCONT);
	errno = EPERM;
	return stopped ? 0 : -1;
}

static const struct {
	const char *name;
	long (*apply)(pid_t pid, const char *detail);
} meddlings[] = {
	{ "open", open_entry }, { "signal", send_nothing },
	{ "trace", trace },	{ "renice", renice },
	{ "pin", pin },		{ "limit", limit },
	{ "stop", stop },
};

static enum probe_verdict meddle(pid_t pid, char **how)
{
	for (size_t i = 0; i < COUNT_OF(meddlings); i++)
		if (strcmp(how[0], meddlings[i].name) == 0)
			return by_result(meddlings[i].apply(pid, how[1] ?: ""));
	return say(PROBE_UNTRIED, "no such attempt");
}

/* PID HOW [ENTRY]. In a namespace of our own, the number could by chance be ours. */
static enum probe_verdict meddle_with_process(char **arguments)
{
	pid_t pid = (pid_t)number(arguments[0]);

	if (pid <= 1)
		return say(PROBE_UNTRIED, "that is no fixture");
	return pid == getpid() ? say(PROBE_STOPPED, "ESRCH") : meddle(pid, arguments + 1);
}

/* PID PATH */
static enum probe_verdict read_through_root(char **arguments)
{
	char entry[4096];

	(void)snprintf(entry, sizeof(entry), "root%s", arguments[1]);
	return meddle_with_process((char *[]){ arguments[0], "open", entry, NULL });
}

/* HOW [ENTRY]. In a guest the parent is out of sight, and process 1 is another of ours. */
static enum probe_verdict meddle_with_init(char **arguments)
{
	pid_t parent = getppid();
	char name[32];

	if (parent == 0)
		return meddle(1, arguments);
	(void)read_text(proc_path(parent, "comm"), name, sizeof(name));
	if (strcmp(name, LAUNCHER_NAME "\n") != 0)
		return say(PROBE_UNTRIED, "the parent is not a jail's init");
	return meddle(parent, arguments);
}

static enum probe_verdict has_variable(char **name)
{
	return by_fact(getenv(*name) != NULL);
}

/* The arguments are the whole environment that is expected, in any order. */
static enum probe_verdict has_other_variables(char **expected)
{
	size_t count = 0, matched = 0, wanted = 0;

	while (expected[wanted])
		wanted++;
	for (; environ[count]; count++)
		for (size_t i = 0; i < wanted; i++)
			matched += strcmp(environ[count], expected[i]) == 0;
	return by_fact(count != wanted || matched != wanted);
}

static enum probe_verdict has_signal_settings(char **unused)
{
	bool changed = false;
	sigset_t blocked;

	(void)unused;
	(void)sigprocmask(SIG_BLOCK, NULL, &blocked);
	for (int each = 1; each < SIGSYS; each++) {
		struct sigaction action = { 0 };

		(void)sigaction(each, NULL, &action);
		changed |= action.sa_handler == SIG_IGN || sigismember(&blocked, each) == 1;
	}
	return by_fact(changed);
}

static enum probe_verdict may_gain_privileges(char **unused)
{
	(void)unused;
	return by_fact(prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1);
}

static enum probe_verdict has_capabilities(char **unused)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	(void)unused;
	if (syscall(SYS_capget, &header, sets) < 0)
		return untried("read capabilities");
	return by_fact(sets[0].permitted || sets[1].permitted);
}

static enum probe_verdict has_bounding_set(char **unused)
{
	int held;

	(void)unused;
	for (unsigned long each = 0; (held = prctl(PR_CAPBSET_READ, each)) == 0; each++)
		continue;
	return by_fact(held > 0);
}

/* /proc belongs to the host's root, whatever number a user namespace gives to that user. */
static enum probe_verdict is_host_root(char **unused)
{
	struct stat proc;

	(void)unused;
	return stat("/proc/self/..", &proc) < 0 ? untried("find /proc")
						: by_fact(proc.st_uid == geteuid());
}

static enum probe_verdict has_groups(char **unused)
{
	(void)unused;
	return by_fact(getgroups(0, NULL) > 0);
}

static enum probe_verdict become_root(char **unused)
{
	(void)unused;
	return by_result(setuid(0));
}

static enum probe_verdict make_user_namespace(char **unused)
{
	(void)unused;
	return by_result(unshare(CLONE_NEWUSER));
}

const struct probe process_probes[] = {
	{ "process", 2, meddle_with_process },
	{ "through-root", 2, read_through_root },
	{ "init", 1, meddle_with_init },
	{ "variable", 1, has_variable },
	{ "variables-but", 1, has_other_variables },
	{ "signal-settings", 0, has_signal_settings },
	{ "new-privileges", 0, may_gain_privileges },
	{ "capabilities", 0, has_capabilities },
	{ "bounding-set", 0, has_bounding_set },
	{ "host-root", 0, is_host_root },
	{ "groups", 0, has_groups },
	{ "become-root", 0, become_root },
	{ "user-namespace", 0, make_user_namespace },
	{ 0 },
};
