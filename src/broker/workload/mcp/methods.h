/*
 * An episode's tools as a Model Context Protocol server, in both generations of the protocol: the
 * one that opens with `initialize`, and the one in which each request names its version.
 *
 * Runs in:  the broker.
 * Hostile:  every message.
 * Promises: a tool is called only through act.h. No state is kept between messages.
 */
#pragma once

#include "broker/act/act.h"

/*
 * The response to one line, owned by the caller; NULL if none is due. Sets *finished if the agent
 * has said that it is done.
 */
json_t *mcp_respond(struct episode *episode, const char *line, size_t length, bool *finished);

/* The response to a line that was too long to keep. */
json_t *mcp_refuse_large(size_t bytes, size_t values);
