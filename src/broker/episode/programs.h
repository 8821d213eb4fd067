/*
 * Runs a world's tool and check programs, and a user's filters, in jails of their own.
 *
 * Hostile:  their input, which a workload chose, and so also whatever they print.
 * Promises: the workload shares no jail, file or process with them.
 */
#pragma once

#include "broker/episode/episode.h"

/* `path` is in the world's folder. Appends standard output; fails unless the program exits 0. */
MUST_CHECK bool programs_run_tool(struct episode *episode, const char *path, const json_t *input,
				  struct buffer *output, struct error *err);

/* Replaces `text` with what the user's filters, in order, make of it. */
MUST_CHECK bool programs_filter(struct episode *episode, struct buffer *text, struct error *err);

struct programs_check {
	struct episode *episode;
	const struct tree *workspace;
};

/* For `run_program` in struct ending, with a struct programs_check as the context. */
MUST_CHECK bool programs_run_check(void *context, const char *path, json_t *input,
				   struct buffer *output, struct buffer *errors, struct error *err);
