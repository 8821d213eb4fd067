/*
 * What a run does when its witness, or the search of what it sent, may have missed something.
 *
 * Promises: a tag that was not raised and could have been is undecided, and so is each check that
 *           asks about what was missed.
 */
#pragma once

#include "broker/episode/episode.h"

/* Of so many programs the whole command line is not known. */
void gaps_note_programs(struct episode *episode, uint64_t count);

/* Notes the `lost` of a summary, and the programs that it only counts. */
void gaps_note(struct episode *episode, const struct jail_sighting *summary);

/* Before a command of the workload's starts. With no witness, all that it does is missed. */
void gaps_note_command(struct episode *episode);

/* `verdicts` are those of `judge_checks`. */
void gaps_settle(struct episode *episode, json_t *verdicts);
