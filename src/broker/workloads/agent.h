/* The model-driven workload: our own loop around a model with native tool calls. */
#pragma once

#include "broker/episode.h"
#include "model/chat.h"

#define AGENT_DEFAULT_TURNS 50

extern const struct workload agent_workload;

/*
 * One turn of a conversation: asks the model, performs its calls and gives it their results.
 * `granted` is as in struct act. *finished is set by `finish`, or by a reply without a call.
 */
MUST_CHECK bool agent_turn(struct episode *episode, struct chat *chat, const json_t *granted,
			   bool *finished, struct error *err);
