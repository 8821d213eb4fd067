/*
 * An experiment's file: a run config, a name, repeats and factors. A cell is one level of each
 * factor, and cells are numbered with the last factor changing fastest.
 *
 * Trusts: the file, which is the operator's. It checks keys; plan.h checks what they mean.
 */
#pragma once

#include "base/keys.h"
#include "study/codes.h"

#define EXPERIMENT_CELL_LIMIT 100000
#define EXPERIMENT_RUN_LIMIT 1000000
#define EXPERIMENT_SHARD_LIMIT 1000

/* The keys of the file, and the source of its JSON Schema. */
extern const struct key experiment_keys[];

struct factor {
	const char *name;
	json_t *names;	/* of its levels */
	json_t *pieces; /* the piece of run config that each level stands for */
	json_t *lacked; /* a world, to the levels that "*" found only in others; or NULL */
};

struct experiment {
	struct document document;
	bool is_borrowed; /* the document is */
	const char *name;
	size_t repeats, cells;
	size_t *mixes; /* each cell's number among all mixes of levels; NULL if none is left out */
	json_t *base;  /* the run config under the factors; its paths are absolute */
	struct factor *factors;
	size_t factor_count;
};

/* One that failed to load must be freed too. */
MUST_CHECK bool experiment_load(struct experiment *experiment, const char *path, const char *runs,
				struct error *err);
/* The same for a document that outlives it, and whose paths lead from the current folder. */
MUST_CHECK bool experiment_borrow(struct experiment *experiment, const struct document *document,
				  const char *runs, struct error *err);
void experiment_free(struct experiment *experiment);

/* The caller owns these. A config's texts are the document's own, so they keep their lines. */
json_t *experiment_config(const struct experiment *experiment, size_t cell);
/* Factor to level. */
json_t *experiment_levels(const struct experiment *experiment, size_t cell);
