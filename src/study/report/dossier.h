/*
 * What a page must say of its runs to be understood away from their folder: what was run, when, and
 * whether the records verify.
 *
 * Hostile:  the runs' logs, and their stored worlds.
 * Promises: changes nothing. A run is called verified only if `verify` said so just now.
 */
#pragma once

#include "study/report/query.h"

/* It starts zeroed, and borrows from the samples. */
struct dossier {
	const struct trial **trials;
	size_t count;
	json_t *places;	    /* a run's id to its place among those */
	json_t *facts;	    /* a label to the set of its values */
	json_t *worlds;	    /* a digest to its world.yaml, or null */
	json_t *verified;   /* a status of verify.h to the ids that have it */
	json_t *host_paths; /* see host_paths.h */
	bool has_bad_ledger, has_imports;
	char first[TIMESTAMP_SIZE], last[TIMESTAMP_SIZE];
};

/* Adds and verifies the runs that match `where`, which maps a factor to a level. */
void dossier_add_runs(struct dossier *dossier, const struct sample *samples, size_t count,
		      json_t *where, bool is_baseline);

/* NULL if it has no such run. */
const struct trial *dossier_find(const struct dossier *dossier, const char *id);

/* Writes an alarm, if any record did not verify. */
void dossier_write_alarm(struct buffer *out, const struct dossier *dossier);
/* Writes the facts, with the page's `own`: a label to a text. */
void dossier_write_facts(struct buffer *out, const struct dossier *dossier, json_t *own);

void drop_dossier(struct dossier *dossier);
