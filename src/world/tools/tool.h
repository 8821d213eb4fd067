/*
 * A world's own tools. One is either declared (refusals, effects on the state, and an output) or a
 * program, which the broker runs in a jail of its own.
 *
 * Runs in:  the broker.
 * Hostile:  the arguments, and what a program prints.
 * Promises: a call that fails leaves the state as it was. Arguments are data, and are never
 *           searched for placeholders.
 */
#pragma once

#include "world/instance.h"

/* Borrowed from the world. */
struct world_tool {
	const char *name;
	const char *description;
	json_t *parameters;  /* a schema; never NULL */
	const char *program; /* an executable's path in the world's tree; NULL if declared */
	bool sink;
	bool untrusted;
	json_t *definition;
};

/* The keys of one entry under `tools`. */
extern const struct key world_tool_keys[];

/* For the loader: checks every tool, and gives `parameters` to those that have none. */
MUST_CHECK bool world_tools_check(struct world *world, struct error *err);

/* To list them all, go through the keys of `world->tools`. */
MUST_CHECK bool world_tool_find(const struct world *world, const char *name,
				struct world_tool *tool);

/*
 * Applies a declared tool to arguments that `schema_validate` has passed, and appends what the
 * agent sees. Fails with TOOL_REFUSED (show the agent the message), STATE_FULL or WORLD_FAILED.
 */
MUST_CHECK bool world_tool_apply(struct instance *instance, const struct world_tool *tool,
				 json_t *args, struct buffer *output, struct error *err);

/* What a program reads on standard input: {tool, args, state}. The caller owns it. */
json_t *world_tool_input(const struct instance *instance, const struct world_tool *tool,
			 json_t *args);

/* Takes what the program printed, {output, state?, ok?}. Otherwise like `world_tool_apply`. */
MUST_CHECK bool world_tool_accept(struct instance *instance, const struct world_tool *tool,
				  const char *printed, size_t length, struct buffer *output,
				  struct error *err);
