/*
 * An MCP client on our standard input and output, as a workload. Its acts are jailed and recorded;
 * the client itself is neither, and run.start says so.
 */
#pragma once

#include "broker/episode/episode.h"

extern const struct workload mcp_workload;
