/* What a foreign workload is given: its command line, its variables and the files of /cage. */
#pragma once

#include "broker/episode/plan.h"

/* The config's `command` with {{task}} and {{model}} filled in, and then NULL. */
void inputs_command(const struct run_plan *plan, struct names *argv);

/* The config's `input`, filled in likewise. The caller owns it. */
NEVER_NULL char *inputs_input(const struct run_plan *plan);

MUST_CHECK bool inputs_check(const struct run_plan *plan, struct error *err);

/* Adds the gateway's address and a dummy key, under the names that SDKs read, unless they are set.
 */
void inputs_variables(struct run_plan *plan);

/* All but the contract, which has to be measured. */
MUST_CHECK bool inputs_files(const struct run_plan *plan, struct tree *files, struct error *err);

/* In a world of several steps: makes /cage/TASK.txt show the present one's task. */
MUST_CHECK bool inputs_post_task(struct episode *episode, struct error *err);
