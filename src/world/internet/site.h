/*
 * A host's `files`: a folder of the world as a web site.
 *
 * Hostile:  the request.
 * Promises: a path is looked up in the world's tree, so nothing outside that folder is served.
 */
#pragma once

#include "world/instance.h"
#include "world/internet/web.h"

MUST_CHECK bool site_check(const struct world *world, const struct document *document,
			   json_t *definition, struct error *err);

/* False if the host has no such file. */
bool site_answer(const struct instance *instance, const json_t *definition,
		 const struct web_request *request, struct web_response *response);
