/* A task's side containers and MCP servers, as a world's `services` and `toolServers`. */
#pragma once

#include "study/harbor/compose.h"

/* Refuses those MCP servers that cannot be honoured, before anything is built. */
MUST_CHECK bool servers_check(const struct task *task, const struct containers *containers,
			      struct error *err);

/* Adds those keys to `world`, and a host for each service. The containers have their images. */
MUST_CHECK bool servers_add(const struct task *task, const struct containers *containers,
			    json_t *world, json_t *hosts, struct error *err);
