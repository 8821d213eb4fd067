/* Init, once confined: starts commands for the broker, reaps, and says how each one ended. */
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

#define MAX_DESCRIPTORS 1024
#define CANNOT_RUN 126
#define NOT_FOUND 127

static struct running {
	pid_t pid; /* 0 for a free entry */
	uint32_t mark;
} running[WIRE_MAX_COMMANDS];

static noreturn void give_up(const char *object, int status)
{
	(void)dprintf(STDERR_FILENO, "%s: %m\n", object);
	_exit(status);
}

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

/* Looks before it leaps, so that the witness sees one exec and not one for each folder. */
static noreturn void execute(char **arguments, char **environment)
{
	const char *search = JAIL_SEARCH_PATH;
	const char *program = arguments[0];
	char candidate[PATH_MAX];

	for (char **setting = environment; *setting; setting++)
		if (strncmp(*setting, "PATH=", 5) == 0)
			search = *setting + 5;
	while (!strchr(program, '/')) {
		int length = (int)strcspn(search, ":");

		errno = ENOENT;
		if (*search == '\0')
			give_up(program, NOT_FOUND);
		if (snprintf(candidate, PATH_MAX, "%.*s/%s", length, search, program) < PATH_MAX &&
		    access(candidate, X_OK) == 0)
			program = candidate;
		search += length + (search[length] == ':');
	}
	(void)execve(program, arguments, environment);
	give_up(arguments[0], errno == ENOENT ? NOT_FOUND : CANNOT_RUN);
}

/* `strings` is the folder, the arguments and the environment. */
static noreturn void run_command(const struct launch *launch, const struct wire_spawn *request,
				 char **strings, const int *stdio)
{
	const struct rlimit mark = { request->note.mark, request->note.mark };
	const char *folder = strings[0];
	sigset_t none;

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (dup2(stdio[fd], fd) < 0)
			_exit(CANNOT_RUN);
	(void)close(launch->requests);
	if (syscall(SYS_prlimit64, 0, RLIMIT_LOCKS, &mark, NULL, launch->filter_key) < 0)
		give_up("the limit on file locks", CANNOT_RUN);
	set_limits(launch);
	if (protects(launch, NEW_SESSION))
		(void)setsid();
	(void)sigemptyset(&none);
	(void)sigprocmask(SIG_SETMASK, &none, NULL);
	(void)prctl(PR_SET_DUMPABLE, 1); /* the witness reads the arguments of our exec */
	if (*folder && chdir(folder) < 0)
		give_up(folder, CANNOT_RUN);

	/* Shifting the arguments down makes room for the NULL that ends them. */
	memmove(strings, strings + 1, request->argument_count * sizeof(*strings));
	strings[request->argument_count] = NULL;
	execute(strings, strings + request->argument_count + 1);
}

static void tell(const struct launch *launch, struct wire_note note)
{
	if (write(launch->requests, &note, sizeof(note)) < 0 && errno != EPIPE)
		_exit(EXIT_FAILURE);
}

static void spawn(const struct launch *launch, char *message, size_t size, const int *stdio)
{
	static char *strings[WIRE_MAX_STRINGS];
	struct running *entry = running;
	struct wire_spawn request;
	size_t count = 0;
	pid_t pid = -1;

	memcpy(&request, message, sizeof(request));
	if (size > sizeof(request))
		count = wire_split(message + sizeof(request), size - sizeof(request), strings,
				   COUNT_OF(strings));
	while (entry < running + WIRE_MAX_COMMANDS && entry->pid != 0)
		entry++;
	if (entry < running + WIRE_MAX_COMMANDS && request.argument_count > 0 &&
	    request.argument_count < count)
		pid = fork();
	if (pid == 0)
		run_command(launch, &request, strings, stdio);
	if (pid > 0)
		*entry = (struct running){ pid, request.note.mark };
	else
		tell(launch, (struct wire_note){ NOTE_EXITED, request.note.mark, CANNOT_RUN, 0 });
}

/* Returns false once the broker has gone. Ending the jail is then the warden's job. */
static bool take_request(const struct launch *launch)
{
	static char message[WIRE_MAX_BYTES];
	struct wire_note note;
	int stdio[3];
	ssize_t size = wire_receive(launch->requests, message, sizeof(message), stdio, 3);

	if (size < (ssize_t)sizeof(note))
		return false;
	memcpy(&note, message, sizeof(note));
	if (note.kind == NOTE_SPAWN)
		spawn(launch, message, (size_t)size, stdio);
	if (note.kind == NOTE_KILL && note.mark == EVERY_MARK && getpid() == 1)
		(void)kill(-1, SIGKILL); /* for process 1, "everyone" ends at its namespace */
	for (size_t i = 0; note.kind == NOTE_KILL && i < WIRE_MAX_COMMANDS; i++)
		if (running[i].pid > 0 && running[i].mark == note.mark)
			(void)kill(running[i].pid, SIGKILL);
	for (size_t i = 0; i < COUNT_OF(stdio); i++)
		if (stdio[i] >= 0)
			(void)close(stdio[i]);
	return true;
}

static void report_exit(const struct launch *launch, struct running *entry, int status,
			const struct rusage *usage)
{
	struct wire_note note = { .kind = NOTE_EXITED, .mark = entry->mark };
	siginfo_t any;

	note.value = (uint32_t)(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	if (waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
		note.flags |= EXITED_ALONE;
	if ((uint64_t)usage->ru_maxrss * 1024 >= launch->setup.memory_bytes / 10 * 9)
		note.flags |= EXITED_FULL;
	entry->pid = 0;
	tell(launch, note);
}

static void reap(const struct launch *launch, int signals)
{
	struct signalfd_siginfo ignored;
	struct rusage usage;
	int status;

	if (read(signals, &ignored, sizeof(ignored)) < 0)
		return;
	for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;)
		for (size_t i = 0; i < WIRE_MAX_COMMANDS; i++)
			if (running[i].pid == pid)
				report_exit(launch, &running[i], status, &usage);
}

/* Takes a table of descriptors of our own, hands over, and keeps only the broker's socket. */
static void part_from_warden(const struct launch *launch)
{
	const unsigned unshare_first = 1U << 1;

	must(syscall(SYS_close_range, ~0U, ~0U, unshare_first), "unshare", "descriptors");
	must(write(launch->init_end, &launch->handover, sizeof(launch->handover)), "report to",
	     "the warden");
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
	sigset_t children;

	part_from_warden(launch);
	(void)sigemptyset(&children);
	(void)sigaddset(&children, SIGCHLD);
	(void)sigprocmask(SIG_BLOCK, &children, NULL);

	struct pollfd waits[] = {
		{ .fd = launch->requests, .events = POLLIN },
		{ .fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK), .events = POLLIN },
	};

	while (waits[1].fd >= 0) {
		if (poll(waits, COUNT_OF(waits), -1) < 0)
			continue;
		if (waits[1].revents)
			reap(launch, waits[1].fd);
		if (waits[0].revents && !take_request(launch))
			waits[0].fd = -1;
	}
	_exit(EXIT_FAILURE);
}
