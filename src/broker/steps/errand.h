/*
 * An errand: a command that the world has run in the workload's live jail, between its turns.
 *
 * Hostile:  the jail, where the workload's processes may still run; all that an errand prints.
 * Promises: only while errands are open do they and their descendants raise no tag. What is left
 *           of them afterwards is judged as the workload's own, since it may have taken them over.
 */
#pragma once

#include "broker/episode/episode.h"

/* The end of what a command printed, where the cause of a failure is. */
struct printed {
	struct buffer tail;
	uint64_t total;
};

void drop_printed(struct printed *printed);
/* Fits `jail_command.on_output`, with a `struct printed` as its context. */
void printed_add(void *context, int stream, const char *bytes, size_t size);
/* {command, ok, exitStatus, timedOut, output, truncated}, for an event. */
json_t *printed_describe(const struct printed *printed, const char *command,
			 const struct jail_result *result);

/* The errands between these two are one group, with one label. */
void errands_open(struct episode *episode);
void errands_close(struct episode *episode);

/* Gives the command that label, and waits. Fails if the episode or the jail has ended. */
MUST_CHECK bool errand_run(struct episode *episode, struct jail_command command,
			   struct jail_result *result, struct error *err);

/* The same for a shell command of the world's, with its secrets filled in, as the step's user. */
MUST_CHECK bool errand_run_shell(struct episode *episode, json_t *text, int64_t timeout_ms,
				 struct jail_result *result, struct printed *printed,
				 struct error *err);
