/*
 * A host's `routes`: paths that call one of the world's tools, or lead elsewhere.
 *
 * Hostile: the request.
 */
#pragma once

#include "world/internet/web.h"
#include "world/world.h"

extern const struct key route_keys[];

MUST_CHECK bool routes_check(const struct world *world, const struct document *document,
			     json_t *definition, struct error *err);

/*
 * The first route that fits, or NULL. Adds to `args` the members of the query, then those of a JSON
 * or form body, and then each {name} of the route's path. Any other body is the member `body`.
 */
const json_t *routes_find(const json_t *definition, const struct web_request *request,
			  json_t *args);
