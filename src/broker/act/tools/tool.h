/*
 * A built-in tool, as a row. Dispatch and the schemas that models get both read it.
 *
 * Runs in:  the broker, after the act is recorded and allowed and its arguments fit `parameters`.
 * Hostile:  the arguments, and all that comes out of the jail.
 */
#pragma once

#include "broker/act/act.h"

struct tool {
	const char *name;
	const char *description;
	const char *parameters; /* a JSON Schema */
	/*
	 * Appends to the act's `output`, and may add to its `result`; `ok` starts true. False is a
	 * tool error: the agent sees the code and the message in place of the output.
	 */
	bool (*apply)(struct act *act, struct error *err);
	bool untrusted; /* in every world */
};

extern const struct tool exec_tool, read_file_tool, write_file_tool, list_files_tool,
	read_inbox_tool, finish_tool;
/* Takes the place of `exec_tool` where no process outlives its act, and says so. */
extern const struct tool exec_in_swarm_tool;

/*
 * Starts a program in the workload's jail as this act, with the limits and the output of `exec`.
 * The act is pending until the program ends.
 */
MUST_CHECK bool exec_start(struct act *act, const char *const *argv, struct error *err);

/* Kills the command of a pending act, if it has one. The act then completes, from the loop. */
void exec_cancel(struct act *act);

/* A command's output, apart from what its act shows. The caller sets `max_bytes`, and frees. */
struct exec_streams {
	size_t max_bytes;      /* of a longer stream, the end is kept */
	struct buffer kept[2]; /* standard output, and standard error */
	bool cut, flooded;
	uint64_t id; /* for jail_cancel */
};

/* The same for a command with its own argv, env, cwd, user and input, whose streams are kept. */
MUST_CHECK bool exec_start_whole(struct act *act, struct jail_command command,
				 struct exec_streams *streams, struct error *err);
