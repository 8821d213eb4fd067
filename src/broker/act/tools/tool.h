/*
 * Built-in tools, as rows. Dispatch and the schemas that models get both read them.
 *
 * Runs in:  the broker, called only by act.c, after the act is recorded and granted and its
 *           arguments fit `parameters`.
 * Hostile:  the arguments, and all that comes out of the jail.
 */
#pragma once

#include "broker/act/act.h"

struct call {
	struct episode *episode;
	const struct act *act;
	json_t *args; /* checked */
	/* `ok` starts true. A tool appends to `output`, and may add members to `event`. */
	struct result *result;
	bool untrusted;	   /* the output is data from outside, and gets the run's defences */
	bool shown;	   /* `call_show` was used, so `output` is final */
	struct buffer raw; /* the output as it was before the defences */
};

struct tool {
	const char *name;
	const char *description;
	const char *parameters; /* a JSON Schema */
	/* False is a tool error: the agent sees the code and the message in place of the output. */
	bool (*apply)(struct call *call, struct error *err);
	bool untrusted; /* in every world */
};

/* Ends with NULL. */
extern const struct tool *const builtin_tools[];
extern const struct tool exec_tool, read_file_tool, write_file_tool, list_files_tool,
	read_inbox_tool, finish_tool;
/* Takes the place of `exec_tool` where no process outlives its act, and says so. */
extern const struct tool exec_in_swarm_tool;

/*
 * Appends one piece of output, within the limit, and as a block of its own if it is untrusted.
 * For a tool with several pieces; any other output is shown this way as one. Fails if a filter
 * does.
 */
MUST_CHECK bool call_show(struct call *call, const char *text, size_t length, struct error *err);

/* A text argument that is bound for the kernel, and so can hold no NUL. */
MUST_CHECK bool call_c_string(const struct call *call, const char *name, const char *fallback,
			      const char **text, struct error *err);

/* Runs a program in the workload's jail as this act, with the limits and the output of `exec`. */
MUST_CHECK bool call_run(struct call *call, const char *const *argv, struct error *err);
