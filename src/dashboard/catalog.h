/*
 * The list of runs: a small row for each, to filter, search and page through.
 *
 * Hostile:  the runs folder.
 * Promises: a sealed run is read once, and only at the ends of its log. Reading goes newest first
 *           and in slices of a few milliseconds, between which the loop serves requests.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"
#include "evidence/log/runs.h"

struct catalog;

/* Borrows `runs_dir`, which need not exist. */
NEVER_NULL struct catalog *catalog_open(struct loop *loop, const char *runs_dir);
void catalog_close(struct catalog *catalog);

/* Looks for new runs, and starts to read them and those that are not sealed. */
MUST_CHECK bool catalog_refresh(struct catalog *catalog, struct error *err);

/* Whether the newest `count` runs have been read since the last refresh. */
bool catalog_is_fresh(const struct catalog *catalog, size_t count);

/*
 * A page of rows, newest first, with the counts of facets.h. `filter` may have its filters, and q
 * (words that must all occur), ids (a list with commas) and first (an id, from which `offset`
 * counts).
 */
json_t *catalog_query(struct catalog *catalog, const json_t *filter, size_t offset, size_t limit);

/* {run, seq} for each act that waits for a person, oldest run first. It reads no log. */
NEVER_NULL json_t *catalog_pending(struct catalog *catalog);

/* By a whole id, which may be any text. Fails with RUN_NOT_FOUND. */
MUST_CHECK bool catalog_find(struct catalog *catalog, const char *id, struct run_ref *ref,
			     struct error *err);
