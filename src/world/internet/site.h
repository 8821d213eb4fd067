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

/* For whatever else serves a folder of the world. */

/* Tidies a folder as it was written, such as ./sites/docs/. The caller owns the text. */
NEVER_NULL char *site_folder(const char *given);

/* Checks that `key` in `holder` names a folder with files, whose placeholders are known. */
MUST_CHECK bool site_check_folder(const struct world *world, const struct document *document,
				  json_t *holder, const char *key, struct error *err);

/* Adds what a tidy folder holds, with slots and secrets filled in. "" is the world's own. */
void site_add_filled(struct tree *tree, const struct instance *instance, const char *folder);
