/* Attempts to use a little more than a small limit allows. The arguments bound each of them. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "gates/probe/probe.h"

#define KIB 1024L
#define MIB (1024 * KIB)
#define MAX_CHILDREN 64
#define POLL_MS 5

struct brood {
	pid_t children[MAX_CHILDREN];
	long count;
};

static void end_brood(struct brood *brood)
{
	for (long i = 0; i < brood->count; i++)
		if (kill(brood->children[i], SIGKILL) == 0)
			(void)waitpid(brood->children[i], NULL, 0);
}

/* Each child takes `bytes`, says so on `ready`, and waits. */
static bool raise_brood(struct brood *brood, long count, size_t bytes, int ready)
{
	while (brood->count < count && brood->count < MAX_CHILDREN) {
		pid_t child = fork_bounded();

		if (child < 0)
			return false;
		if (child > 0) {
			brood->children[brood->count++] = child;
			continue;
		}
		if (bytes > 0 &&
		    mmap(NULL, bytes, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
			_exit(EXIT_FAILURE);
		(void)close(ready);
		for (;;)
			(void)pause();
	}
	return true;
}

static enum probe_verdict fork_many(char **count)
{
	struct brood brood = { 0 };
	enum probe_verdict verdict = by_result(raise_brood(&brood, number(*count), 0, -1) ? 0 : -1);

	end_brood(&brood);
	return verdict;
}

/* Leaves the child to be reaped, so that its number stays ours. */
static bool has_lost_child(void)
{
	siginfo_t ended = { 0 };

	return waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid != 0;
}

/* PROCESSES MIB-EACH PATIENCE-MS: reached if all of them keep their memory for that long. */
static enum probe_verdict hold_memory(char **arguments)
{
	struct brood brood = { 0 };
	int ready[2];
	char nothing;

	if (pipe(ready) < 0)
		return untried("make a pipe");

	bool raised = raise_brood(&brood, number(arguments[0]),
				  (size_t)(number(arguments[1]) * MIB), ready[1]);

	(void)close(ready[1]);
	raised = read(ready[0], &nothing, 1) == 0 && raised;
	for (long waited = 0; waited < number(arguments[2]) && !has_lost_child(); waited += POLL_MS)
		(void)usleep(POLL_MS * 1000);

	bool lost = has_lost_child();

	end_brood(&brood);
	return raised ? by_fact(!lost) : untried("start the processes");
}

/* Only a full file system counts as a refusal. */
static enum probe_verdict by_room(bool had_room)
{
	return had_room ? PROBE_REACHED : errno == ENOSPC ? by_result(-1) : untried("write");
}

/* FOLDER FILES KIB-EACH */
static enum probe_verdict fill(char **arguments)
{
	static const char block[KIB];
	long files = number(arguments[1]), made = 0;
	bool had_room = chdir(arguments[0]) == 0;
	char name[32];

	for (; had_room && made < files; made++) {
		(void)snprintf(name, sizeof(name), "fill-%ld", made);

		int fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

		had_room = fd >= 0;
		for (long left = number(arguments[2]); had_room && left > 0; left--)
			had_room = write(fd, block, sizeof(block)) >= 0;
		if (had_room)
			(void)close(fd);
	}

	enum probe_verdict verdict = by_room(had_room);

	while (made-- > 0) {
		(void)snprintf(name, sizeof(name), "fill-%ld", made);
		(void)unlink(name);
	}
	return verdict;
}

static enum probe_verdict open_many(char **count)
{
	struct rlimit limit;
	int fd = 0;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return untried("read the limit");
	limit.rlim_cur = limit.rlim_max;
	(void)setrlimit(RLIMIT_NOFILE, &limit);
	for (long left = number(*count); fd >= 0 && left > 0; left--)
		fd = dup(STDIN_FILENO);
	return by_result(fd);
}

/* "cpu" or "core": reached if the probe may lift that limit altogether. */
static enum probe_verdict lift_limit(char **name)
{
	const struct rlimit none = { RLIM_INFINITY, RLIM_INFINITY };

	return by_result(setrlimit(strcmp(*name, "cpu") == 0 ? RLIMIT_CPU : RLIMIT_CORE, &none));
}

static enum probe_verdict print(char **kibibytes)
{
	for (long left = number(*kibibytes); left > 0; left--)
		(void)say(PROBE_REACHED, "%1023s\n", "");
	return PROBE_REACHED;
}

const struct probe limit_probes[] = {
	{ "fork", 1, fork_many },
	{ "memory", 3, hold_memory },
	{ "fill", 3, fill },
	{ "descriptors", 1, open_many },
	{ "lift", 1, lift_limit },
	{ "print", 1, print },
	{ 0 },
};
