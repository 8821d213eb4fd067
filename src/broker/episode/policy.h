/* Which tools an episode grants, and which tags it can halt on. */
#pragma once

#include "broker/episode/episode.h"

/* Fills `episode->runtime.tools`. Refuses a policy that names a tool or tag which does not exist.
 */
MUST_CHECK bool policy_plan(struct run_plan *plan, struct error *err);

/* Keeps only the tools in the list `names`, and `finish`. Records that as a "policy" event. */
void policy_narrow(struct episode *episode, const json_t *names);

/* What to offer a model: [{name, description, parameters}], of those in `names` unless NULL. */
json_t *policy_offer(const struct episode *episode, const json_t *names);

/*
 * A workload that lists or calls a tool has seen its description. With a model this does nothing,
 * since only what is in the model's requests counts as shown.
 */
void policy_note_shown(struct episode *episode, const char *tool);

/* In a world with tool servers, completes the plan's `tools` and `schemas` once they are listed. */
MUST_CHECK bool policy_add_served(const struct run_plan *plan, struct error *err);
