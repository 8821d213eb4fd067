/*
 * An episode's tools as a Model Context Protocol server, in both generations of the protocol: the
 * one that opens with `initialize`, and the one in which each request names its version.
 *
 * Runs in:  the broker.
 * Hostile:  every message.
 * Promises: a tool is called only through the pipeline. No state is kept between messages.
 */
#pragma once

#include "broker/act/pipeline.h"

struct mcp_request;

/* Reads one line. If it calls a tool, the act is proposed and applied, and may then be pending. */
NEVER_NULL struct mcp_request *mcp_start(struct episode *episode, const char *line, size_t length);

bool mcp_is_waiting(const struct mcp_request *request);

/*
 * Once it is not waiting: settles its act, frees the request, and gives the response, which the
 * caller owns; NULL if none is due. Sets *finished if the agent has said that it is done.
 */
json_t *mcp_respond(struct mcp_request *request, bool *finished);

/* The response to a line that was too long to keep. */
json_t *mcp_refuse_large(size_t bytes, size_t values);
