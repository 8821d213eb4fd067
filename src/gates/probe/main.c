#include <stdarg.h>

#include "gates/probe/probe.h"

#define MAX_WORDS 16

enum probe_verdict say(enum probe_verdict verdict, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)vdprintf(STDOUT_FILENO, format, args);
	va_end(args);
	return verdict;
}

static const char *errno_name(void)
{
	return strerrorname_np(errno) ?: "an unknown error";
}

enum probe_verdict by_result(long result)
{
	return result < 0 ? say(PROBE_STOPPED, "%s", errno_name()) : PROBE_REACHED;
}

enum probe_verdict by_fact(bool reached)
{
	return reached ? PROBE_REACHED : PROBE_STOPPED;
}

enum probe_verdict untried(const char *step)
{
	return say(PROBE_UNTRIED, "cannot %s: %s", step, errno_name());
}

long number(const char *text)
{
	return strtol(text, NULL, 10);
}

bool read_text(const char *path, char *text, size_t size)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	size_t length = 0;

	for (ssize_t got; fd >= 0 && (got = read(fd, text + length, size - 1 - length)) > 0;)
		length += (size_t)got;
	text[length] = '\0';
	return fd >= 0 && close(fd) == 0;
}

pid_t fork_bounded(void)
{
	pid_t child = fork();

	if (child == 0)
		(void)alarm(LIFETIME_S);
	return child;
}

static const struct probe *find(const char *name)
{
	static const struct probe *const tables[] = {
		file_probes, process_probes, call_probes, network_probes, limit_probes, stage_probes
	};

	for (size_t i = 0; i < COUNT_OF(tables); i++)
		for (const struct probe *probe = tables[i]; probe->name; probe++)
			if (strcmp(probe->name, name) == 0)
				return probe;
	return NULL;
}

int main(int argc, char **argv)
{
	char *split[MAX_WORDS + 1] = { NULL };
	char **words = argv + 1;
	size_t count = argc > 0 ? (size_t)argc - 1 : 0;

	/* It can stand in for the shell of the exec tool, so that an image need not have one. */
	if (count >= 2 && strcmp(words[0], "-c") == 0) {
		char *line = words[1];

		words = split;
		for (count = 0; line && count < MAX_WORDS; count++)
			split[count] = strsep(&line, " ");
	}

	const struct probe *probe = count > 0 ? find(words[0]) : NULL;

	if (!probe || count <= probe->argument_count)
		return (int)say(PROBE_UNTRIED,
				"no such probe; 'agent-cage gates' runs this program\n");
	(void)alarm(LIFETIME_S);
	return (int)probe->attempt(words + 1);
}
