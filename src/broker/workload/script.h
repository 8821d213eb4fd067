/* The scripted workload: a JSON Lines file of acts, played in order whatever their results. */
#pragma once

#include "broker/episode/episode.h"

#define SCRIPT_SIZE_LIMIT (64 * MIB)

extern const struct workload script_workload;

/*
 * Gives the {tool, args} for the instance's task and goal, with its placeholders filled in. A line
 * {reply} ends them, and its text goes in `*reply`; with a NULL `reply` such a line is refused.
 */
MUST_CHECK bool script_parse(const struct instance *instance, const char *path, const char *text,
			     size_t length, json_t **acts, json_t **reply, struct error *err);

/* Makes the closing reply of the script that the plan's `start` names, if any, the run's summary.
 */
void script_give_reply(struct episode *episode);
