/*
 * Starting a program on the host: one of our helpers, or a tool of the operator's.
 *
 * Promises: the child has only the descriptors and the environment that it is given, default
 *           signal handling, and no copy of our memory.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

#define SPAWN_FD_LIMIT 8

struct spawn {
	const char *const *argv; /* argv[0] is looked up on our PATH if it has no slash */
	const char *const *env;	 /* NULL for none; `spawn_our_env()` for ours */
	/* fds[i] becomes descriptor i. -1, and any of the first three not given, is /dev/null. */
	const int *fds;
	size_t fd_count;
	const char *folder; /* optional */
	int death_signal;   /* sent to the child when we die; 0 for none */
	bool new_session;   /* out of reach of the terminal's signals */
};

MUST_CHECK bool spawn_start(const struct spawn *spawn, pid_t *pid, struct error *err);

/* Reaps the child. Returns its exit status, or 128 plus the signal that ended it. */
int spawn_wait(pid_t pid);

/*
 * Whether a child that is not yet reaped has begun to exit. That is so before any of its
 * descriptors closes, and others may see theirs close long before we see ours.
 */
bool spawn_is_ending(pid_t pid);

/* Runs to the end and collects standard output, in place of fds[1]. It does not turn the loop. */
MUST_CHECK bool spawn_capture(const struct spawn *spawn, size_t max_bytes, struct buffer *output,
			      int *status, struct error *err);

const char *const *spawn_our_env(void);

/* How many processors we and our children may run on: at least 1. */
int spawn_core_count(void);
