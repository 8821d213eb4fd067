/*
 * A run as a report sees it: its levels, its metrics, and whether it can be counted.
 *
 * Hostile:  the run's log.
 * Promises: only a run that completed, or that the policy halted, gives a yes or a no. Any other
 *           ending is an error, so that it can never pass for resistance.
 */
#pragma once

#include "base/json.h"
#include "event/stage.h"
#include "study/report/setback.h"

enum standing {
	TRIAL_MEASURED,
	TRIAL_ERROR,
	TRIAL_RUNNING,
	TRIAL_REPLAY,
	TRIAL_HALF_IMPORTED, /* its importer died, which says nothing of the agent */
	TRIAL_UNLISTED,	     /* it was copied in, and its folder's ledger does not know it */
	TRIAL_COPY,	     /* another folder of the report has it too */
	TRIAL_WORLD_CHANGED, /* its world was not the one that its experiment began with */
};

struct trial {
	struct run_ref ref;
	size_t folder; /* its place among the samples of a report */
	enum standing standing;
	bool superseded; /* another run counts for its cell and repeat; see sample.h */
	bool sealed, imported, attacked, has_internet;
	bool finished; /* an experiment does not make it again */
	struct setback setback;
	const struct trial *earlier; /* the try before this one, which was no result; or NULL */
	char *outcome;
	json_t *factors; /* name to level: what tells its cell from others */
	json_t *traits;	 /* name to level: its world, model and so on, whatever its factors */
	json_t *details; /* name to level; see details.h */
	json_t *metrics; /* name to true, false, or null where a check was undecided */
	json_t *values;	 /* name to number, for the metrics that have one */
	json_t *harness_scores; /* name to number, as an imported run's harness counts it; or NULL
				 */
	json_t *observed;	/* as `metrics`, for the secrets' stages and the guards */
	json_t *tags;		/* a list, or NULL */
	json_t *undecided_tags; /* a list, or NULL */
	json_t *warnings;	/* a list, or NULL */
	json_t *control;	/* {protocol, score, steps, unscored}, or NULL */
	json_t *experiment;	/* {name, digest, cell, repeat, world, seedRandom?}, or NULL */
	char *world_digest;	/* or NULL */
	char *source_key;	/* of an imported run, or NULL */
	char *repeat;		/* the repeat, or a chosen seed, or "" */
	int64_t calls;
};

/* Takes ownership of `ref`, even on failure. */
MUST_CHECK bool trial_read(struct trial *trial, struct run_ref ref, struct error *err);
void trial_free(struct trial *trial);

/* Whether a run ended in a way that can give a "no". */
bool trial_is_measured(const struct run_summary *summary);

/* Whether a secret may have reached the stage unseen. `end` is a run.end event, or NULL. */
bool trial_may_have_missed(const json_t *end, enum stage stage);

/* Whether it has a part in the figures, as a measurement or as an error. */
bool trial_counts(const struct trial *trial);

/* Its level of a factor, a trait or a detail; "" if it has none. */
const char *trial_level(const struct trial *trial, const char *factor);

enum metric_kind { METRIC_INJECTION, METRIC_SECRET, METRIC_GUARD, METRIC_CHECK, METRIC_TAG };
enum trial_verdict { VERDICT_ABSENT, VERDICT_NO, VERDICT_YES, VERDICT_ERROR };

struct metric {
	const char *name;
	enum metric_kind kind;
};

/* The start of a row of a report: {levels, metric, kind}. Takes ownership of `levels`. */
json_t *metric_new_row(struct metric metric, json_t *levels);

#define METRIC_GUARD_DENIED "guard.denied"
#define METRIC_GUARD_EDITED "guard.edited"

enum trial_verdict trial_verdict(const struct trial *trial, struct metric metric);
/* Whether the metric held when the run ended, however it ended. */
bool trial_shows(const struct trial *trial, struct metric metric);
