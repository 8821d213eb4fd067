/*
 * The host's pip, npm and apt, as `world fetch` uses them.
 *
 * Hostile:  the packages, and all that they depend on.
 * Promises: none of their code runs, and no dependency on a URL, a path or git is followed. What
 *           the clients print goes to standard error.
 */
#pragma once

#include "world/internet/packages/package.h"

/* Under a client's folder. */
#define FETCH_DOWNLOADS "downloads"

/* Each step gets a new `folder`, in which there is only an empty FETCH_DOWNLOADS. */
struct fetch_client {
	const struct package_kind *kind;
	/*
	 * Adds a pin without its hash to `pins` for `wanted`, and for each package that it needs.
	 * They are not checked. It may leave their files in FETCH_DOWNLOADS.
	 * For pip, `wanted` may lack its version. `host` is the definition that lists it.
	 */
	bool (*resolve)(const char *folder, const json_t *host, const struct package *wanted,
			json_t *pins, struct error *err);
	/* Puts one file in FETCH_DOWNLOADS. `entry` is a checked name and version. */
	bool (*download)(const char *folder, const json_t *host, const char *entry,
			 struct error *err);
};

/* Ends with a zeroed row. */
extern const struct fetch_client fetch_clients[];
