/*
 * Appending to a runs folder's ledger.
 *
 * Runs in:  brokers, any number at once, and `anchor`.
 * Trusts:   the last whole line, which is all that it reads. ledger_view.h checks the rest.
 * Promises: an append takes the same time however long the ledger is, and rewrites no byte.
 */
#pragma once

#include "base/json.h"
#include "evidence/codes.h"

struct ledger {
	int fd;
	char *path;
};

#define LEDGER_CLOSED ((struct ledger){ .fd = -1 })

/* Makes the folder and the ledger if need be. */
MUST_CHECK bool ledger_open(struct ledger *ledger, const char *runs_dir, struct error *err);

/* Takes ownership of `members`. A NULL `ts` is now. */
MUST_CHECK bool ledger_append(struct ledger *ledger, const char *ts, const char *type,
			      json_t *members, struct error *err);

/* Only what an append does first: starts an empty ledger, or records a torn last line. */
MUST_CHECK bool ledger_mend(struct ledger *ledger, struct error *err);

MUST_CHECK bool ledger_sync(struct ledger *ledger, struct error *err);
void ledger_close(struct ledger *ledger);

static inline void drop_ledger(struct ledger *ledger)
{
	ledger_close(ledger);
}

/*
 * Calls `visit` with the run of each record of `type`, or for "ledger.child" with its path, from
 * `offset` on. It is quick because it checks nothing. Returns false if there is no ledger.
 */
typedef void ledger_visitor(void *context, const char *value);
bool ledger_skim(const char *runs_dir, uint64_t offset, const char *type, ledger_visitor *visit,
		 void *context);

/* A visitor that makes each value a key of the JSON object `set`. */
void ledger_collect(void *set, const char *value);

/* Whether skimming finds `value`. */
bool ledger_mentions(const char *runs_dir, const char *type, const char *value);

#define CHILD_DEPTH_MAX 8

/* Relative, in plain characters, with no hidden part and at most CHILD_DEPTH_MAX parts. */
bool ledger_child_path_is_valid(const char *path);

/*
 * Whether a ledger in a folder above commits to that of `runs_dir`. If so the caller owns that
 * folder's path, and the child's path from there.
 */
bool ledger_find_parent(const char *runs_dir, char **parent_dir, char **child_path);
