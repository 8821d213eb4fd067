/*
 * `exec`, `read_file` and `write_file` as a harness needs them: any bytes, any path, whole streams.
 * They take the place of the built-in ones, so the same rules and guards judge them.
 *
 * Hostile:  the arguments, the body, and all that comes out of the jail.
 * Promises: each is a command in the jail. The broker itself opens no path that they name.
 */
#pragma once

#include "broker/act/tools/tool.h"

/* What an act of these tools takes and gives, beside its arguments and its record. */
struct harness_io {
	const struct buffer *body;
	json_t *stand_in; /* the text that stands for `body` in the arguments; borrowed */
	struct exec_streams streams;
	bool started; /* it was one of these tools, and its command did start */
};

/* Ends with NULL. */
extern const struct tool *const harness_tools[];

/* Puts their program among the files of /cage. */
MUST_CHECK bool harness_tools_install(struct tree *cage_files, struct error *err);

/* `act_apply`, for an act of any tool. `io` must last until the act is applied. */
void harness_tools_apply(struct act *act, struct harness_io *io);

/* Once it is applied: turns a failure of the program into the tool's. Gives an errno, or 0. */
int harness_tools_conclude(struct act *act, const struct harness_io *io);
