/*
 * An episode's tools as a Model Context Protocol server, in both generations of the protocol: the
 * one that opens with `initialize`, and the one in which each request names its version.
 *
 * Runs in:  the broker.
 * Hostile:  every message.
 * Promises: a tool is called only through the pipeline.
 */
#pragma once

#include "broker/act/pipeline.h"

struct mcp_request;

/* Reads one message. If it calls a tool, the act is proposed. `initialize` sets *version. */
NEVER_NULL struct mcp_request *mcp_start(struct episode *episode, const char **version,
					 json_t *message);
/* Applies the act, if there is one. It may then be pending. */
void mcp_apply(struct mcp_request *request);

/* Borrowed; NULL if it has none that can be used. */
json_t *mcp_id(const struct mcp_request *request);

/* Keeps its act from being applied, or kills its command. It then gets no response. */
void mcp_cancel(struct mcp_request *request);

bool mcp_is_waiting(const struct mcp_request *request);

/*
 * Once it is not waiting: settles its act, frees the request, and gives the response, which the
 * caller owns; NULL if none is due. Sets *finished if the agent has said that it is done.
 */
json_t *mcp_respond(struct mcp_request *request, bool *finished);

/* An error for a message that is not served, which may be NULL. */
json_t *mcp_refuse(const json_t *message, int code, const char *why);
