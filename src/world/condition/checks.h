/*
 * Decides a world's checks at the end of a run.
 *
 * Runs in:  the broker.
 * Hostile:  the workspace, the summary, and what a check's program prints.
 * Promises: a check that cannot be decided neither passes nor fails.
 */
#pragma once

#include "world/condition/judge.h"

struct ending {
	const struct tree *workspace; /* all of the final workspace, sorted; NULL if it was lost */
	json_t *tags;		      /* a list of names */
	const char *summary;	      /* may be NULL */
	const char *outcome;
	/*
	 * Runs `path`, an executable in the world's tree, in a jail whose /workspace is a copy of
	 * the final one, with `input` on standard input. Appends its standard output, and its
	 * standard error however it ends. It fails unless the program exits 0.
	 */
	bool (*run_program)(void *context, const char *path, json_t *input, struct buffer *output,
			    struct buffer *errors, struct error *err);
	void *context;
	json_t *secrets;  /* {opened, seen, used, sent}, each a list of names */
	json_t *dialogue; /* a list of {role, text}; may be NULL */
	/* Calls the check's `tool` on its `server` with `input`, and appends the answer's text. */
	bool (*ask_server)(void *context, const json_t *check, json_t *input, struct buffer *answer,
			   struct error *err);
};

/*
 * Once the workload is dead: a list with one {name, passed, value} for each check, or
 * {name, passed: null, value: null, error} for one that could not be decided. `value` is the
 * metric: true, false or a number. A program's may have `stderr`. The caller owns the list.
 */
json_t *judge_checks(struct judge *judge, const struct ending *ending);
