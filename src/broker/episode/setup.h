/*
 * Makes the jail ready for its workload: the world's home, the `setup` of the world and of the
 * config, and the watch on the files that then hold a secret.
 *
 * Hostile:  a setup's command, and all that it prints, writes and starts.
 * Promises: no process of a setup lives to see the workload. What it wrote is where the workload
 *           starts from, and is not among the workload's changes.
 */
#pragma once

#include "broker/episode/episode.h"

/* Checks the config's `setup`, and asks for the home and the witness that are needed. */
MUST_CHECK bool setup_plan(struct run_plan *plan, struct error *err);

/* After the workspace is filled, and before the run is recorded. */
MUST_CHECK bool setup_furnish(struct episode *episode, struct error *err);

/* After run.start. Fails with SETUP_FAILED, or with what ended the episode. */
MUST_CHECK bool setup_run(struct episode *episode, struct error *err);

/* Ends the episode because its wall time is over during a setup. */
void setup_time_out(struct episode *episode);

/*
 * What conditions are to see: the sorted `final` workspace, but with each entry that only a setup
 * touched as the world gave it. The entries are borrowed, so the caller frees only their array.
 */
struct tree setup_leave_out(const struct instance *instance, const struct tree *final);
