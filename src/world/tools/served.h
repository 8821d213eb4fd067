/*
 * Reads what an MCP server says of its tools, and what they return.
 *
 * Runs in:  the broker.
 * Hostile:  every listing and result.
 * Promises: a tool's name, description and schema are kept as they came, and in order. No tool
 * takes the place of another, and a hidden one is not among those that an agent can get.
 */
#pragma once

#include "world/instance.h"

#define SERVED_TOOL_LIMIT 1024	       /* of one server */
#define SERVED_LISTING_LIMIT (8 * MIB) /* likewise, as `value_bytes` counts */

/*
 * Adds the tools of `listed`, a list as in tools/list, to the instance's `tools`. Each is then
 * {server, description, offered, parameters, untrusted, rawArguments}, and perhaps `kind` and
 * `sink`. `offered` is the schema as it came, and `parameters` the one that arguments are read by.
 * Appends to `warnings`. Fails with TOOL_SERVER_FAILED.
 */
MUST_CHECK bool served_add_tools(struct instance *instance, const char *server,
				 const json_t *listed, json_t *warnings, struct error *err);

struct served_result {
	struct buffer text;
	bool failed;  /* the tool said so */
	bool is_part; /* it had content that is not text, which `text` only names */
};

static inline void drop_served_result(struct served_result *result)
{
	buffer_free(&result->text);
}

/* `given` is the result of tools/call. Fails with TOOL_SERVER_FAILED. */
MUST_CHECK bool served_read_result(const json_t *given, struct served_result *result,
				   struct error *err);
