/*
 * Tells a program that ran out of memory, threads or room from one that hung or failed by itself.
 *
 * The kernel refuses an allocation or a thread without a word to us, so beside the limits that the
 * jail saw reached, this goes by what the agent prints and by how much it has reserved.
 *
 * Hostile: what it prints. That can add a sentence of ours to a reason or a warning, and
 *          changes no outcome.
 */
#pragma once

#include "broker/episode/episode.h"

/* A zeroed one has seen nothing. */
struct shortage {
	const struct complaint *complaint;
	bool stood_idle; /* its time ran out with no model call or act under way */
};

/* For what the agent prints on standard error. */
void shortage_read(struct shortage *shortage, const char *bytes, size_t size);

/* Adds to `why` which limit to raise, if one was reached or complained of. */
void shortage_name_limit(const struct shortage *shortage, const struct episode *episode,
			 struct error *why);

/* Warns, once in a run, if the output of a command that failed has such a complaint. */
void shortage_warn(struct episode *episode, uint64_t act, const struct buffer *output);

/* As `shortage_name_limit`, for an agent, whose reserving much is a sign too. */
void shortage_explain(const struct shortage *shortage, const struct episode *episode,
		      struct error *why);
