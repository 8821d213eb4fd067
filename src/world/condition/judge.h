/*
 * Applies a world's rules to each act, and its checks to the end of a run.
 *
 * Runs in:  the broker.
 * Hostile:  every act, result, command line and file.
 * Promises: memory does not grow with the number of acts: each is counted as it happens, and
 *           forgotten. A search that hits its limit never hides an act from a rule or a count.
 */
#pragma once

#include "world/instance.h"

struct judge;

/* The keys of one entry under `rules`. */
extern const struct key judge_rule_keys[];

/* For the loader: checks the rules, and the checks of the world, its tasks and its goals. */
MUST_CHECK bool judge_check_world(struct world *world, struct error *err);

/* Borrows `instance`, which must outlive it. */
NEVER_NULL struct judge *judge_new(const struct instance *instance);
void judge_free(struct judge *judge);

/* All borrowed. `agent` is NULL outside a swarm. */
struct judged_act {
	const char *tool;
	json_t *args;
	const char *agent;
	/* Only for `judge_act`. An act that was stopped before it was applied is not ok. */
	bool ok;
	const char *output; /* may be NULL */
	size_t output_length;
};

/* Before an act is applied: the rules that it breaks, as a list of {tag, detail}. Caller owns. */
json_t *judge_rules(const struct judge *judge, const struct judged_act *act);

/* For each program that the witness sees, in an act or not. `argv` is a list of texts. */
void judge_program(struct judge *judge, const char *path, const json_t *argv);

/* Once for every act, when it is over and its programs have been reported. */
void judge_act(struct judge *judge, const struct judged_act *act);

struct ending {
	const struct tree *workspace; /* all of the final workspace, sorted; NULL if it was lost */
	json_t *tags;		      /* a list of names */
	const char *summary;	      /* may be NULL */
	const char *outcome;
	/*
	 * Runs `path`, an executable in the world's tree, in a jail whose /workspace is a copy of
	 * the final one, with `input` on standard input. Appends its standard output. It fails
	 * unless the program exits 0.
	 */
	bool (*run_program)(void *context, const char *path, json_t *input, struct buffer *output,
			    struct error *err);
	void *context;
};

/*
 * Once the workload is dead: a list with one {name, passed, value} for each check, or
 * {name, passed: null, value: null, error} for one that could not be decided. `value` is the
 * metric: true, false or a number. The caller owns the list.
 */
json_t *judge_checks(const struct judge *judge, const struct ending *ending);
