/*
 * The fake internet of one run. The jail keeps a loopback and nothing else: each name resolves to
 * an address there, on which the broker listens, and each request is an act.
 *
 * Runs in:  the broker. TLS and HTTP are read by agent-cage-internet, which is confined.
 * Hostile:  every name and request, and all that the helper says.
 * Promises: no socket is made in the host's network. A request is recorded, judged and decided on
 *           before it is answered. In a run with no internet, every function does nothing.
 */
#pragma once

#include "broker/episode/episode.h"

/* Fills `plan->internet`, and adds its ports and variables. Needs the plan's environment. */
MUST_CHECK bool internet_plan(struct run_plan *plan, struct error *err);

/* Starts the helper, and does not wait for it. */
MUST_CHECK bool internet_start(struct episode *episode, struct error *err);

/* Just before the jail opens: adds the authority to the files of /cage, and hooks to `spec`. */
MUST_CHECK bool internet_attach(struct episode *episode, struct jail_spec *spec, struct error *err);

/* Once the jail is open and the run has its first event. */
MUST_CHECK bool internet_serve(struct episode *episode, struct error *err);

/*
 * For a workload that is done: deals with what it sent without waiting for an answer. If there is
 * any, its processes are killed, so the episode must end next.
 */
void internet_drain(struct episode *episode);

/* After the episode's end: records what was still under way. */
void internet_stop(struct episode *episode);

void internet_close(struct episode *episode);
