/*
 * The programs among a run's guards. Each has a jail of its own, with its own image and mounts.
 *
 * Hostile:  the acts that they read, and so also whatever they print.
 * Promises: the workload shares no jail, file or process with them. They get what the agent saw,
 *           said and did, and no label. A replay reads and starts none.
 */
#pragma once

#include "broker/act/act.h"

/* Reads the programs, and adds their hashes to the plan's `start`. */
MUST_CHECK bool guard_programs_plan(struct run_plan *plan, struct error *err);

/* Opens the jails, before the run has a record. */
MUST_CHECK bool guard_programs_open(struct episode *episode, struct error *err);
/* Stores the programs in the run, and starts the resident ones. */
MUST_CHECK bool guard_programs_start(struct episode *episode, struct error *err);

/*
 * The answer (answer.h) of guard `number` on this act, which the caller owns. Turns the loop, and
 * may be called again from there.
 */
MUST_CHECK bool guard_programs_ask(const struct act *act, size_t number, json_t **answer,
				   struct error *err);

/*
 * Once the episode has ended: closes them. If one was out of step, the run becomes an `error`,
 * unless an operator stopped it.
 */
void guard_programs_finish(struct episode *episode);
/* Not from a callback. Calling it again does nothing. */
void guard_programs_close(struct episode *episode);
