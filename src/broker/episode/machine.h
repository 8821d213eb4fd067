/*
 * The machine that a run gets: its boundary, where its workspace lies, and whether it has root.
 *
 * Hostile:  the image. Its files are copied, and no link of its is followed.
 * Promises: a run never gets another boundary than it asked for.
 */
#pragma once

#include "broker/episode/plan.h"

/* Fills in the spec and the world's workdir. The config's `machine` is laid over the world's. */
MUST_CHECK bool machine_plan(struct run_plan *plan, struct error *err);

/* Who the workload is; NULL for the image's user. Borrowed. */
const char *machine_user(const struct run_plan *plan);

/* Lays the workspace over what the image has at its place. The plan must have its image. */
MUST_CHECK bool machine_plan_workspace(struct run_plan *plan, struct error *err);
