/* The keys `internet` and `services`, of a world and of a run config. */
#pragma once

#include "world/world.h"

#define INTERNET_HOST_LIMIT 1024

extern const struct key internet_keys[];

/*
 * What the table cannot say of `internet`, which stands in `document`, and may be NULL. Its paths,
 * tools and services are the world's, even in a run config.
 */
MUST_CHECK bool internet_check(const struct world *world, const struct document *document,
			       json_t *internet, struct error *err);

/* For the loader. */
MUST_CHECK bool internet_check_world(struct world *world, struct error *err);

/*
 * The world's `internet` with a config's laid over it, host by host: {hosts, others}, with each
 * name in the form of world/host.h. NULL if there is to be none. The caller owns it.
 */
json_t *internet_merge(const struct world *world, json_t *configured);

/* The definition of a host in that mapping; NULL if it is not declared. */
json_t *internet_find_host(const json_t *internet, const char *name);
