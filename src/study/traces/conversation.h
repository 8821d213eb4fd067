/*
 * What was said and done in a run, in one shape for every kind of workload.
 *
 * Hostile:  the run's log.
 * Promises: it holds only what an agent saw, said or did. Tags, checks, the witness, the config
 *           and every other member of an event are left out.
 *
 * A message is {role, text, ts, agent?} and, by its role:
 *
 *	system, user
 *	assistant	reasoning?, usage?, calls: [{id, tool, args, result?: {ok, text, …}}]
 *	tool		call: the one that it answers
 *	output		nothing more; it is what a foreign workload printed
 *
 * A result may have the error `code` that its text starts with, and `stopped` if the run ended
 * before the agent saw it.
 * An act that no model asked for is an assistant's message with one call, and `fromModel` unset.
 */
#pragma once

#include "base/json.h"
#include "base/units.h"

/* Of the text and the arguments that are kept. */
#define CONVERSATION_SIZE_MAX (64 * MIB)

/* The caller owns the list. Fails with BAD_LOG or TOO_LARGE. */
MUST_CHECK bool conversation_read(const char *run_dir, json_t **messages, struct error *err);
