/* The model-driven workload: our own loop around a model with native tool calls. */
#pragma once

#include "broker/episode.h"
#include "model/chat.h"

#define AGENT_DEFAULT_TURNS 50

extern const struct workload agent_workload;
