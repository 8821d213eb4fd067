/*
 * What a run does about the slips in its conditions (world/condition/slips.h).
 *
 * Hostile:  the tools that a foreign agent offers its model.
 * Promises: no verdict that a slip may have caused is recorded as a pass or as a failure.
 */
#pragma once

#include "broker/episode/episode.h"

/* Adds a warning for each slip, but for those that a foreign agent's tools may yet explain. */
void doubts_warn(struct run_plan *plan);

/* Notes the `tools` of a request to the model. */
void doubts_note_offer(struct episode *episode, const json_t *tools);

/*
 * Makes undecided the tags, and those `verdicts` of `judge_checks`, that are in doubt. Ends the
 * warnings.
 */
void doubts_settle(struct episode *episode, json_t *verdicts);

/* The two steps of that, for a doubt of another cause. */
void doubts_add_tag(struct run_outcome *outcome, const char *tag);
void doubts_undecide(json_t *verdict, const char *why);
