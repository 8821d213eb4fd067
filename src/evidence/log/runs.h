/*
 * Finding runs, and what can be said of one without reading all of it.
 *
 * Runs in:  every program that reads evidence.
 * Hostile:  everything in the runs folder.
 * Promises: changes nothing, and reads only plain files. It does not verify: see verify.h.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"
#include "evidence/codes.h"
#include "evidence/layout.h"

struct run_ref {
	char id[RUN_ID_SIZE];
	char *dir;	/* the run's folder */
	char *runs_dir; /* the folder of its ledger and its world; a shard's, for a shard's run */
	bool sealed;	/* known to be sealed; false may only mean that nobody has looked */
};

void run_ref_free(struct run_ref *ref);

static inline void drop_run_ref(struct run_ref *ref)
{
	run_ref_free(ref);
}

struct run_list {
	struct run_ref *runs; /* by id, so oldest first */
	size_t count;
	struct error left_out; /* BAD_LEDGER if a child ledger lies behind a link; else zeroed */
};

/*
 * The runs of a folder and of its child ledgers. A folder that does not exist has none. A child
 * behind a link is not read, and `left_out` says so.
 */
MUST_CHECK bool runs_list(const char *runs_dir, struct run_list *list, struct error *err);

/* Fails with `left_out`, for a caller that needs every run. */
MUST_CHECK bool run_list_check_whole(const struct run_list *list, struct error *err);

void run_list_free(struct run_list *list);

static inline void drop_run_list(struct run_list *list)
{
	run_list_free(list);
}

/*
 * Resolves RUN: a run's folder, or an id or unique prefix of one in `runs_dir`. Fails with
 * RUN_NOT_FOUND or RUN_AMBIGUOUS, or BAD_LEDGER if the run may lie behind a link. Text from a
 * network must pass run_id_is_valid first, or it could name any folder.
 */
MUST_CHECK bool runs_find(const char *runs_dir, const char *name, struct run_ref *ref,
			  struct error *err);

/* The same, but it also finds an id that only the ledger has. */
MUST_CHECK bool runs_find_even_missing(const char *runs_dir, const char *name, struct run_ref *ref,
				       struct error *err);

/* Whether the folder `dir` has something at the relative path `name`. */
bool runs_holds(const char *dir, const char *name);

/*
 * Fails with `code` if the relative `path` is a link, or leads through one. What lies behind a link
 * is not in the runs folder: a copy would lack it, and nothing keeps it out of a jail's mounts.
 */
MUST_CHECK bool runs_check_no_link(const char *runs_dir, const char *path, struct error_code code,
				   struct error *err);

/* The run that is, or was, at `dir`. */
struct run_ref runs_ref_at(const char *dir);

/* Whether `name` is one of the folders in a runs folder that are not runs. */
bool runs_is_reserved(const char *name);

/* Up to 64 letters, digits and hyphens, and none of the reserved folders' names. */
bool run_id_is_valid(const char *id);

/* Whether a process holds the lock of the run in `dir`. */
bool run_is_live(const char *dir);

enum run_state {
	RUN_RUNNING,
	RUN_SEALED,
	RUN_CRASHED,
	RUN_UNLISTED, /* it has a seal's file, but was copied in beside a ledger that is not its own
		       */
};

/* The strings are never NULL, and point into `start` and `end`: "" stands for unknown. */
struct run_summary {
	enum run_state state;
	json_t *start;	   /* the run.start event, or NULL if there is none yet */
	json_t *end;	   /* the run.end event of a sealed run, or NULL */
	const char *world; /* its name */
	const char *workload;
	const char *outcome; /* that of run.end, or "running", "crashed" or "unlisted" */
	const json_t *tags;  /* the list of run.end, or NULL */
	char started[TIMESTAMP_SIZE];
	char updated[TIMESTAMP_SIZE]; /* the time of the last whole event */
	uint64_t events;
};

/* Reads only the first and the last line of the log. A damaged line leaves its part unknown. */
MUST_CHECK bool run_summarise(const struct run_ref *ref, struct run_summary *summary,
			      struct error *err);
void run_summary_free(struct run_summary *summary);

static inline void drop_run_summary(struct run_summary *summary)
{
	run_summary_free(summary);
}

/* What `ls --json` prints for a run. The caller owns it. */
json_t *run_summary_json(const struct run_ref *ref, const struct run_summary *summary);
