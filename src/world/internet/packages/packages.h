/*
 * Hosts of the fake internet that are indexes of packages: PyPI, npm and apt.
 *
 * A `host` here is a host's definition, and `hosts` maps names to those. One without `pypi`, `npm`
 * or `apt` is passed over.
 *
 * Runs in:  the broker.
 * Hostile:  the world and the request.
 * Trusts:   the user's cache.
 * Promises: no archive is read, and none is built until it is asked about. The same instance and
 *           request give the same response.
 */
#pragma once

#include "world/instance.h"
#include "world/internet/web.h"

/* An item of those three lists. */
extern const struct key packages_item;

/* What the table of keys cannot say. `document` holds the host, and may be NULL. */
MUST_CHECK bool packages_check_host(const struct world *world, const struct document *document,
				    json_t *host, struct error *err);

/* Fails with PACKAGE_NOT_FETCHED unless all that the hosts list is there, as it was pinned. */
MUST_CHECK bool packages_check_fetched(const struct world *world, json_t *hosts, struct error *err);

/* Adds the files under etc/ that lead each client to the first host of its kind. */
void packages_add_settings(json_t *hosts, bool for_root, struct tree *files);

/* Whether `packages_add_settings` would add anything. */
bool packages_have_index(json_t *hosts);

/* Only Debian's npm finds its file by itself, so this variable names it. */
#define PACKAGES_NPM_VARIABLE "NPM_CONFIG_GLOBALCONFIG"
#define PACKAGES_NPM_SETTINGS "/etc/npmrc"

/* What one run has looked up and built. A zeroed one is empty. */
struct packages {
	struct package_index *indexes;
	size_t count;
};

/* For a host that has passed both checks. False if none of its indexes has such a thing. */
bool packages_answer(struct packages *packages, const struct instance *instance, const json_t *host,
		     const struct web_request *request, struct web_response *response);

void drop_packages(struct packages *packages);
