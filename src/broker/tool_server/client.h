/*
 * Our side of MCP, towards one of a world's tool servers: start it, learn its tools, call them.
 *
 * Runs in:  the broker.
 * Hostile:  all that the server sends.
 * Promises: a server that breaks the protocol, ends, hangs or floods is lost for good.
 */
#pragma once

#include "broker/tool_server/place.h"
#include "broker/tool_server/rpc.h"
#include "world/tools/served.h"

/* The caller sets the first four, and zeroes the rest. It must not move once it is launched. */
struct mcp_client {
	const char *name;
	const json_t *definition;
	void (*on_lost)(void *context, const struct error *why); /* may be NULL */
	void *context;

	struct jail *jail;
	struct rpc *rpc;
	int64_t launched_ms;
	bool is_modern;
	const char *version; /* of MCP, once it is agreed */
	json_t *greeting;    /* its answer to the opening */
};

/* Returns once the program is started, so that several can get ready at once. */
MUST_CHECK bool mcp_client_launch(struct mcp_client *client, struct loop *loop,
				  const struct server_setting *setting, struct error *err);

/* Opens the session, and adds the server's tools to the instance. Appends to `warnings`. */
MUST_CHECK bool mcp_client_learn_tools(struct mcp_client *client, struct instance *instance,
				       json_t *warnings, struct error *err);

/*
 * Fails with TOOL_SERVER_FAILED if the server is lost, and with STOPPED if the loop was. If the
 * server answers with an error, that is BAD_ARGUMENTS or WORLD_FAILED.
 */
MUST_CHECK bool mcp_client_call(struct mcp_client *client, const char *tool, json_t *args,
				int64_t timeout_ms, struct served_result *result,
				struct error *err);

/* Kills the server, with no callback. */
void drop_mcp_client(struct mcp_client *client);

/* For a world that is only checked: starts each server in turn, learns its tools, and ends it. */
MUST_CHECK bool mcp_client_survey(struct loop *loop, const struct server_setting *setting,
				  json_t *warnings, struct error *err);
