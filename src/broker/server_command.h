/* How a world's service or tool server is started. */
#pragma once

#include "base/file.h"
#include "world/instance.h"

/* Reads `command` and `env`, with slots and secrets filled in the latter. Both end with NULL. */
void server_command_read(const struct instance *instance, const json_t *definition,
			 struct names *argv, struct names *env);
