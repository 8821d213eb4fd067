/*
 * The steps of an ATIF trajectory, with those of its sub-agents and continuations, as a trace.
 *
 * Hostile:  the trajectory, and the folder that it lies in: an agent can write both.
 * Promises: a reference is followed only to a plain file in that same folder, and only once. Each
 *           other one is listed in the trace's `source.unread`.
 */
#pragma once

#include "study/traces/trace.h"

/* Fails with BAD_TRACE unless it is of a version that we know, and has an agent and steps. */
MUST_CHECK bool atif_steps_check(const json_t *trajectory, struct error *err);

/* `folder` is where references are followed, or -1. `room` is as below. */
MUST_CHECK bool atif_steps_add(struct trace *trace, const json_t *trajectory, int folder,
			       size_t *room, struct error *err);

/*
 * Parses the plain file `name` in `folder`, following no link. `room` is how many bytes may still
 * be read, and shrinks. Fails with NOT_FOUND if there is nothing of that name.
 */
MUST_CHECK bool atif_steps_read_file(int folder, const char *name, size_t *room, json_t **value,
				     struct error *err);

#define ATIF_MAIN_FILE "trajectory.json"
