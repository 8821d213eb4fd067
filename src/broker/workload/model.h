/* The model-driven workload: our own loop around a model with native tool calls. */
#pragma once

#include "broker/episode/episode.h"
#include "model/conversation/chat.h"

#define AGENT_DEFAULT_TURNS 50

extern const struct workload model_workload;
