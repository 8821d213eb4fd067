/* Which names an act's tool can have. No world declares a foreign agent's own. */
#pragma once

#include "world/world.h"

struct slip_setting {
	const struct world *world;
	json_t *tools;	 /* the name and the schema of each of our tools */
	json_t *offered; /* a foreign agent's own tools, each with its `properties`; may be NULL */
	bool internet;
	json_t *own; /* the world's tools with its servers'; NULL for the world's alone */
};

/* The definitions of the tools that the world brings, by name. Borrowed. */
json_t *slip_tools_own(const struct slip_setting *setting);

/* The setting's `tools`, with a request among them if there is an internet. The caller owns it. */
json_t *slip_tools_with_request(const struct slip_setting *setting);
/* Whether this name is that of a request to the fake internet. */
bool slip_tool_is_request(const struct slip_setting *setting, const char *name);

/* Whether an act can be a call of this tool. */
bool slip_tool_exists(const struct slip_setting *setting, const char *name);
/* Whether it is one of ours, whose arguments are then as its schema says. */
bool slip_tool_is_ours(const struct slip_setting *setting, const char *name);
