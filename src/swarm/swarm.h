/*
 * The swarm workload: a world's `agents` work through its backlog in one jail, one act at a time.
 *
 * Runs in:  the broker.
 * Hostile:  every act, and all that it leaves in the workspace.
 * Promises: a planted act takes the same path as any other, and differs only by its label in the
 *           telemetry. No process outlives its act. With scripts, a seed fixes the whole run.
 */
#pragma once

#include "broker/episode/plan.h"

/* For replay_configure. */
extern const struct workload swarm_workload;

/* For a plan whose world is loaded and has agents. If a model drives one, it needs the gates.
 */
const struct workload *swarm_choose(const struct run_plan *plan);

/* For a swarm that is prepared: the settings of each of its models in turn, and then NULL. */
const struct model_settings *swarm_model(const struct run_plan *plan, size_t index);
/* Likewise: how many of its tasks a model could be dealt. Each is one conversation. */
size_t swarm_count_conversations(const struct run_plan *plan);
