#include "cage/native/launcher/serve.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cage/native/launcher/launcher.h"

#define NOT_FOUND 127

static struct running {
	pid_t pid; /* 0 for a free entry */
	uint32_t mark;
} running[WIRE_MAX_COMMANDS];

void give_up(const char *object, int status)
{
	(void)dprintf(STDERR_FILENO, "%s: %m\n", object);
	_exit(status);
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

struct job {
	const struct server *server;
	const struct wire_spawn *request;
	char **strings; /* the folder, the user, the arguments and the environment */
	const int *stdio;
};

static int run_command(void *context)
{
	const struct job *job = context;
	const struct server *server = job->server;
	const struct wire_spawn *request = job->request;
	char **strings = job->strings;
	const char *folder = strings[0];
	size_t count = request->argument_count;
	sigset_t none;

	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (dup2(job->stdio[fd], fd) < 0)
			_exit(CANNOT_RUN);
	(void)close(server->requests);

	const char *user = request->note.flags & SPAWN_PRIVILEGED ? NULL : strings[1];
	char *setting = server->prepare(request->note.mark, user, strings + 2 + count);

	(void)sigemptyset(&none);
	(void)sigprocmask(SIG_SETMASK, &none, NULL);
	if (*folder && chdir(folder) < 0)
		give_up(folder, CANNOT_RUN);

	/* Shifting the arguments down makes room for the NULL that ends them, and for `setting`. */
	memmove(strings, strings + 2, count * sizeof(*strings));
	strings[count] = NULL;
	strings[count + 1] = setting;
	execute(strings, strings + count + (setting ? 1 : 2));
}

static void tell(const struct server *server, struct wire_note note)
{
	if (write(server->requests, &note, sizeof(note)) < 0 && errno != EPIPE)
		_exit(EXIT_FAILURE);
}

static void spawn(const struct server *server, char *message, size_t size, const int *stdio)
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
	    request.argument_count + 1UL < count)
		pid = server->start(run_command, &(struct job){ server, &request, strings, stdio });
	if (pid > 0)
		*entry = (struct running){ pid, request.note.mark };
	else
		tell(server, (struct wire_note){ NOTE_EXITED, request.note.mark, CANNOT_RUN, 0 });
}

/* Returns false once the broker has gone. Ending the jail is then the warden's job. */
static bool take_request(const struct server *server)
{
	static char message[WIRE_MAX_BYTES];
	struct wire_note note;
	int stdio[3];
	ssize_t size = wire_receive(server->requests, message, sizeof(message), stdio, 3);

	if (size < (ssize_t)sizeof(note))
		return false;
	memcpy(&note, message, sizeof(note));
	if (note.kind == NOTE_SPAWN)
		spawn(server, message, (size_t)size, stdio);
	if (note.kind == NOTE_KILL && note.mark == EVERY_MARK)
		server->kill_all();
	for (size_t i = 0; note.kind == NOTE_KILL && i < WIRE_MAX_COMMANDS; i++)
		if (running[i].pid > 0 && running[i].mark == note.mark)
			(void)kill(running[i].pid, SIGKILL);
	for (size_t i = 0; i < COUNT_OF(stdio); i++)
		if (stdio[i] >= 0)
			(void)close(stdio[i]);
	return true;
}

static void report_exit(const struct server *server, struct running *entry, int status,
			const struct rusage *usage)
{
	struct wire_note note = { .kind = NOTE_EXITED, .mark = entry->mark };

	note.value = (uint32_t)(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
	if (server->is_alone())
		note.flags |= EXITED_ALONE;
	if ((uint64_t)usage->ru_maxrss * 1024 >= server->memory_bytes / 10 * 9)
		note.flags |= EXITED_FULL;
	entry->pid = 0;
	tell(server, note);
}

static void reap(const struct server *server, int signals)
{
	struct signalfd_siginfo ignored;
	struct rusage usage;
	int status;

	if (read(signals, &ignored, sizeof(ignored)) < 0)
		return;
	for (pid_t pid; (pid = wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0;)
		for (size_t i = 0; i < WIRE_MAX_COMMANDS; i++)
			if (running[i].pid == pid)
				report_exit(server, &running[i], status, &usage);
}

void serve_commands(const struct server *server)
{
	sigset_t children;

	(void)sigemptyset(&children);
	(void)sigaddset(&children, SIGCHLD);
	(void)sigprocmask(SIG_BLOCK, &children, NULL);

	struct pollfd waits[] = {
		{ .fd = server->requests, .events = POLLIN },
		{ .fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK), .events = POLLIN },
	};

	while (waits[1].fd >= 0) {
		if (poll(waits, COUNT_OF(waits), -1) < 0)
			continue;
		if (waits[1].revents)
			reap(server, waits[1].fd);
		if (waits[0].revents && !take_request(server))
			waits[0].fd = -1;
	}
	_exit(EXIT_FAILURE);
}
