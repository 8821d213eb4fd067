/* The scripted workload: a JSON Lines file of acts, played in order whatever their results. */
#pragma once

#include "broker/episode/episode.h"

#define SCRIPT_SIZE_LIMIT (64 * MIB)

extern const struct workload script_workload;

/*
 * Gives the {tool, args} for the instance's task and goal, with its placeholders filled in. With
 * `may_reply`, a line may be {reply} instead.
 */
MUST_CHECK bool script_parse(const struct instance *instance, const char *path, const char *text,
			     size_t length, bool may_reply, json_t **acts, struct error *err);
