/* A world's `toolServers`, and the checks that ask one. */
#pragma once

#include "world/world.h"

#define TOOL_SERVER_LIMIT 16

extern const struct key tool_server_item;

/* For the loader. */
MUST_CHECK bool tool_servers_check_world(struct world *world, struct error *err);

/* For a check that has `server`. */
MUST_CHECK bool tool_server_check_asker(const struct world *world, json_t *check,
					struct error *err);
