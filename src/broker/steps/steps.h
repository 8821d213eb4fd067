/*
 * Has the workload drive once for each of the world's steps, on one live machine, with the world's
 * errands between. A world without `steps` is one step.
 *
 * Promises: a step that ends at a limit, or with a refusal, is still verified, and gives the run
 *           that outcome. Any other early end leaves the run without rewards.
 */
#pragma once

#include "broker/episode/episode.h"

/* Refuses what cannot go with steps or a verifier, and gives the jail the time that they take. */
MUST_CHECK bool steps_plan(struct run_plan *plan, struct error *err);

/* Just before the jail opens. */
MUST_CHECK bool steps_open(struct episode *episode, struct error *err);

/* As a workload's `drive`. */
MUST_CHECK bool steps_drive(struct episode *episode, struct error *err);

/* As jail_take_listener, but leaves one for the steps to come. */
int steps_take_listener(struct episode *episode, unsigned port);

/* Adds a verdict for each reward to those of the checks. With a verifier there is at least one. */
void steps_add_verdicts(const struct episode *episode, json_t *verdicts);
