/*
 * Filtering rows (run_row.h), and counting what each choice of a menu would leave.
 *
 *	facets_begin(facets, query); facets_count(...) for each row; facets_describe(facets,
 *answer);
 *
 * Hostile:  the rows and the query.
 * Promises: each distinct value is kept once, and a pass over the rows parses and hashes nothing.
 */
#pragma once

#include "base/json.h"

struct facets;

/* A row's values, by their numbers. The caller frees `numbers`. */
struct labels {
	size_t *numbers;
	size_t count;
};

NEVER_NULL struct facets *facets_open(void);
void facets_close(struct facets *facets);

static inline void drop_facets(struct facets **facets)
{
	facets_close(*facets);
}

struct labels facets_label(struct facets *facets, const json_t *row);

/* Borrows `query`, which may have world, workload, outcome, tag, experiment, check and secret. */
void facets_begin(struct facets *facets, const json_t *query);

/* Whether the row passes every filter. One that is not `eligible` has failed one of the caller's.
 */
bool facets_count(struct facets *facets, const struct labels *labels, bool eligible);

/* Sets `facets`, over all rows, and `counts`, over those that pass every filter but that one. */
void facets_describe(const struct facets *facets, json_t *answer);
