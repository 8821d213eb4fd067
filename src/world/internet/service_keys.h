/* A world's `services`, and a host's `service` and `port`. */
#pragma once

#include "world/world.h"

#define SERVICE_LIMIT 16
#define SERVICE_READY_TIMEOUT_MS 30000

extern const struct key service_item;

/* For the loader. */
MUST_CHECK bool service_check_world(struct world *world, struct error *err);

/* For a tool server too. */
MUST_CHECK bool service_check_env(const struct world *world, json_t *service, struct error *err);

MUST_CHECK bool service_check_host(const struct world *world, const struct document *document,
				   json_t *definition, struct error *err);

/* The `env`, `image` and `machine` of a service or a tool server. */
MUST_CHECK bool service_check_place(const struct world *world, json_t *server, struct error *err);
