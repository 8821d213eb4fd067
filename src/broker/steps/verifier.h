/*
 * The verifier: a world's tests, run in the live machine as the agent left it.
 *
 * Hostile:  that machine, and the agent's processes, which still run in it.
 * Promises: a reward comes only from the verifier's own processes (inside.c). Where one is
 *           missing, malformed or the agent's, the run is an error.
 */
#pragma once

#include "broker/episode/episode.h"

/* Before the jail opens: adds our program to the files of /cage. */
MUST_CHECK bool verifier_open(struct episode *episode, struct error *err);

/* An errand before the agent starts: makes the folders under /logs. */
MUST_CHECK bool verifier_prepare(struct episode *episode, struct error *err);

/* An errand: runs and records it. `step` may be NULL. The caller owns `*rewards`. */
MUST_CHECK bool verifier_run(struct episode *episode, const json_t *verifier, const char *step,
			     json_t **rewards, struct error *err);

int64_t verifier_timeout_ms(const json_t *verifier);
