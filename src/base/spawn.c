#include "base/spawn.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"

const char *const *spawn_our_env(void)
{
	return (const char *const *)environ;
}

int spawn_core_count(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

static bool arrange_descriptors(const struct spawn *spawn, int *report)
{
	int count = spawn->fd_count < 3 ? 3 : (int)spawn->fd_count;
	int lifted[SPAWN_FD_LIMIT];

	/* Everything is first lifted clear of the targets, so that no move overwrites a source. */
	*report = fcntl(*report, F_DUPFD_CLOEXEC, count);
	for (int i = 0; i < count; i++) {
		int fd = (size_t)i < spawn->fd_count ? spawn->fds[i] : -1;

		if (fd < 0)
			fd = open("/dev/null", O_RDWR | O_CLOEXEC);
		lifted[i] = fcntl(fd, F_DUPFD_CLOEXEC, count);
	}
	for (int i = 0; i < count; i++)
		if (lifted[i] < 0 || dup2(lifted[i], i) < 0)
			return false;
	return syscall(SYS_close_range, count, UINT_MAX, CLOSE_RANGE_CLOEXEC) == 0;
}

static _Noreturn void become(const struct spawn *spawn, pid_t parent, int report)
{
	static const char *const no_env[] = { NULL };
	sigset_t none;

	for (int number = 1; number < 32; number++)
		(void)signal(number, SIG_DFL);
	if (arrange_descriptors(spawn, &report) && (!spawn->new_session || setsid() >= 0) &&
	    (!spawn->folder || chdir(spawn->folder) == 0) &&
	    prctl(PR_SET_PDEATHSIG, spawn->death_signal) == 0 && getppid() == parent &&
	    sigemptyset(&none) == 0 && sigprocmask(SIG_SETMASK, &none, NULL) == 0)
		(void)execvpe(spawn->argv[0], (char *const *)spawn->argv,
			      (char *const *)(spawn->env ? spawn->env : no_env));

	int cause = errno;
	_exit(write(report, &cause, sizeof(cause)) < 0 ? 126 : 127);
}

bool spawn_start(const struct spawn *spawn, pid_t *pid, struct error *err)
{
	pid_t parent = getpid();
	int ends[2], cause;

	if (spawn->fd_count > SPAWN_FD_LIMIT)
		abort();
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, ERR_IO, "cannot start %s: %m", spawn->argv[0]);

	OWNED(fd) int report = ends[0];
	pid_t child = fork();

	if (child == 0)
		become(spawn, parent, ends[1]);
	drop_fd(&ends[1]);
	if (child < 0)
		return error_set(err, ERR_IO, "cannot start %s: %m", spawn->argv[0]);
	if (TEMP_FAILURE_RETRY(read(report, &cause, sizeof(cause))) == sizeof(cause)) {
		(void)spawn_wait(child);
		errno = cause;
		return error_set(err, ERR_HELPER_FAILED, "cannot start %s: %m", spawn->argv[0]);
	}
	*pid = child;
	return true;
}

bool spawn_is_ending(pid_t pid)
{
	/* In proc_pid_stat(5), `flags` is the seventh field after the name. */
	enum { FIELDS_TO_FLAGS = 7, KERNEL_PF_EXITING = 0x4 };
	OWNED(str) char *path = string_format("/proc/%d/stat", (int)pid);
	OWNED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[256] = "";
	const char *at = read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;

	for (int i = 0; at && i < FIELDS_TO_FLAGS; i++)
		at = strchr(at + 1, ' ');
	return at && (strtoul(at, NULL, 10) & KERNEL_PF_EXITING);
}

int spawn_wait(pid_t pid)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
		return 127;
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

bool spawn_capture(const struct spawn *spawn, size_t max_bytes, struct buffer *output, int *status,
		   struct error *err)
{
	int fds[SPAWN_FD_LIMIT] = { -1, -1, -1 }, ends[2];
	struct spawn piped = *spawn;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_set(err, ERR_IO, "cannot start %s: %m", spawn->argv[0]);
	for (size_t i = 0; i < spawn->fd_count && i < SPAWN_FD_LIMIT; i++)
		fds[i] = spawn->fds[i];
	fds[1] = ends[1];
	piped.fds = fds;
	piped.fd_count = spawn->fd_count < 3 ? 3 : spawn->fd_count;

	OWNED(fd) int from_child = ends[0];
	bool started = spawn_start(&piped, &pid, err);

	drop_fd(&ends[1]);
	if (!started)
		return false;

	bool ok = file_read_fd(from_child, spawn->argv[0], max_bytes, output, err);

	if (!ok)
		(void)kill(pid, SIGKILL);
	*status = spawn_wait(pid);
	return ok;
}
