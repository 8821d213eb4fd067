/*
 * The lock file of a world's packages. For each kind of index and each entry, it lists the files
 * that the entry needs, as {name, version, file, sha256} and perhaps `metadata`.
 *
 * Hostile:  all of it.
 * Promises: every name, version and file in what is read has passed the checks of package.h.
 */
#pragma once

#include "world/internet/packages/package.h"

/* Both at the top of the world. */
#define PINS_FILE "packages.lock.json"
#define PINS_FOLDER "fetched"

/* Ends with NULL. */
extern const struct package_kind *const pins_kinds[];

/* What an item of a host's list is pinned under; NULL for a package of the world's own. */
const char *pins_entry_of(const json_t *item);

/* A mapping from each entry that these hosts need fetched to its host. The caller owns it. */
json_t *pins_list_entries(json_t *hosts, const struct package_kind *kind);

/* An empty mapping if the world has no such file. */
MUST_CHECK bool pins_read(const struct world *world, json_t **pins, struct error *err);

/* Whether its name, version and file are fit for a client, a path and a page. */
bool pins_is_plain(const struct package_kind *kind, const json_t *pin);

/* The world's file for a pin, whatever it holds; or NULL. */
const struct tree_entry *pins_find_file(const struct world *world, const json_t *pin);

bool pins_match(const json_t *pin, const struct buffer *content);
