/* The one command that users see: finds the subcommand, and reports its error. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/build.h"
#include "base/text.h"
#include "cli/command.h"

extern const struct command audit_command, run_command, exec_command, ls_command, show_command,
	replay_command, kill_command, release_command, verify_command, anchor_command,
	world_command, agent_command, doctor_command, gates_command, image_command,
	contract_command, mcp_command, experiment_command, report_command, import_command,
	export_command, monitor_command, patrol_command, grade_command, dashboard_command,
	describe_command;
extern const struct command pending_command, approve_command, deny_command, harness_command;

const struct command *const commands[] = {
	&audit_command,
	&run_command,
	&exec_command,
	&ls_command,
	&show_command,
	&replay_command,
	&kill_command,
	&release_command,
	&pending_command,
	&approve_command,
	&deny_command,
	&verify_command,
	&anchor_command,
	&world_command,
	&agent_command,
	&doctor_command,
	&gates_command,
	&image_command,
	&contract_command,
	&mcp_command,
	&harness_command,
	&experiment_command,
	&report_command,
	&import_command,
	&export_command,
	&monitor_command,
	&patrol_command,
	&grade_command,
	&dashboard_command,
	&describe_command,
	NULL,
};

static void print_overview(FILE *out)
{
	(void)fputs("Run an AI agent in a kernel jail, and keep evidence of what it did.\n\n"
		    "Usage: agent-cage COMMAND [FLAGS]\n\n",
		    out);
	for (size_t i = 0; commands[i]; i++)
		(void)fprintf(out, "  %-12s%s\n", commands[i]->name, commands[i]->summary);
	(void)fputs("\n'agent-cage COMMAND --help' tells more.\n", out);
}

static void print_help(const struct command *command)
{
	const char *lead = "Usage:";

	printf("%s\n\n", command->summary);
	for (const char *form = command->usage; form; lead = "") {
		const char *end = strchrnul(form, '\n');

		printf("%-6s agent-cage %s %.*s\n", lead, command->name, (int)(end - form), form);
		form = *end ? end + 1 : NULL;
	}
	if (command->flags)
		printf("\n");
	for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
		OWNED(str)
		char *left = string_format("%s %s", flag->name, flag->value ? flag->value : "");

		printf("  --%-22s %s\n", left, flag->summary);
	}
	if (command->details)
		printf("\n%s\n", command->details);
}

static bool is_help(const char *word)
{
	return string_is(word, "--help") || string_is(word, "-h");
}

static const struct command *find_command(const char *name, struct error *err)
{
	const char *nearest = "help";

	for (size_t i = 0; commands[i]; i++) {
		if (string_is(commands[i]->name, name))
			return commands[i];
		if (text_distance(commands[i]->name, name) < text_distance(nearest, name))
			nearest = commands[i]->name;
	}
	error_fill(err, ERR_USAGE, "no command is named '%.80s'; the nearest is '%s'", name,
		   nearest);
	return NULL;
}

static int dispatch(const char *const *words, struct error *err)
{
	bool help = is_help(words[0]) || string_is(words[0], "help");

	if (!words[0] || (help && !words[1])) {
		print_overview(help ? stdout : stderr);
		return help ? 0 : ERR_USAGE.status;
	}
	if (string_is(words[0], "--version")) {
		printf("agent-cage %s (build %.12s)\n", build_version(),
		       hash_to_hex(build_digest()).text);
		return 0;
	}

	const struct command *command = find_command(words[help], err);
	if (!command)
		return err->status;
	for (size_t i = 1; words[i] && !string_is(words[i], "--"); i++)
		help |= is_help(words[i]);
	if (help) {
		print_help(command);
		return 0;
	}

	struct arguments arguments;
	int status = arguments_parse(&arguments, command, words + 1, err)
			     ? command->run(&arguments, err)
			     : err->status;
	arguments_free(&arguments);
	return status;
}

/* With a standard descriptor closed, the next file opened would take its place and its output. */
static void fill_standard_descriptors(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
			abort();
}

int main(int argc, char **argv)
{
	struct error err = { 0 };

	fill_standard_descriptors();
	/* An inherited "ignore" would reap our children before we learn how they ended. */
	(void)signal(SIGCHLD, SIG_DFL);

	int status = dispatch((const char *const *)argv + (argc > 0), &err);
	bool written = fflush(stdout) == 0 && !ferror(stdout);

	if (!written && status == 0) {
		error_fill(&err, ERR_IO, "cannot write to standard output: %m");
		status = err.status;
	}
	return status != 0 && err.code[0] ? error_report(&err) : status;
}
