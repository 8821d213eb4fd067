/*
 * A whole ledger, read and checked: its chain, its torn lines, its runs, its children, its tree.
 *
 * Runs in:  verification and anchoring, while brokers may be appending.
 * Hostile:  the ledger.
 * Promises: a run that is sealed during the reading is never taken for crashed.
 */
#pragma once

#include "evidence/layout.h"
#include "evidence/ledger/merkle.h"
#include "evidence/verify/problems.h"

enum ledger_state {
	LEDGER_RUN_OPEN, /* started, and live as far as is known */
	LEDGER_RUN_DEAD, /* started and no longer live, with no record of that yet */
	LEDGER_RUN_SEALED,
	LEDGER_RUN_CRASHED,
};

struct ledger_run {
	char id[RUN_ID_SIZE];
	enum ledger_state state;
	/* Of the seal or the crash record, or until then of the start. */
	char ts[TIMESTAMP_SIZE];
	uint64_t line;
	struct hash sha256;
	json_t *files; /* of a crash record */
};

/* One commitment to a child ledger. */
struct ledger_child {
	char *path;
	char ledger[LEDGER_ID_SIZE];
	uint64_t size;
	struct hash root;
	uint64_t line;
};

/* Line n is leaf n - 1, so a tree of `size` leaves holds the lines up to number `size`. */
struct ledger_view {
	char *path;
	char id[LEDGER_ID_SIZE];
	uint64_t bytes; /* how much of the file was read */
	struct merkle tree;
	struct ledger_run *runs; /* in order of starting */
	size_t run_count;
	json_t *run_indexes;
	struct ledger_child *children;
	size_t child_count;
	uint64_t *voided; /* in order, the lines that hold a record which a `torn` one took back */
	size_t voided_count;
};

/* These stop at the first problem and return false. The view must be freed either way. */
MUST_CHECK bool ledger_view_read(struct ledger_view *view, const char *path,
				 struct problems *problems);
/* Reads a runs folder's ledger, and tells the dead runs from the live. */
MUST_CHECK bool ledger_view_load(struct ledger_view *view, const char *runs_dir,
				 struct problems *problems);

struct ledger_run *ledger_view_find(const struct ledger_view *view, const char *id);

/*
 * Whether line `size` was taken back by a `torn` record. That keeps the tree, yet changes what it
 * says. An honest fragment gets its newline together with that record, so no checkpoint ends there.
 */
bool ledger_view_is_voided(const struct ledger_view *view, uint64_t size);

/* Whether children[index] is the first commitment to its path. */
bool ledger_view_child_is_first(const struct ledger_view *view, size_t index);

/*
 * Checks each of the commitments in `parent` to the ledger at `path`. Sets *covered to how many of
 * the child's lines are committed to within the parent's first `parent_lines`.
 */
MUST_CHECK bool ledger_view_check_child(const struct ledger_view *parent, const char *path,
					const struct ledger_view *child, uint64_t parent_lines,
					uint64_t *covered, struct problems *problems);

void ledger_view_free(struct ledger_view *view);

static inline void drop_ledger_view(struct ledger_view *view)
{
	ledger_view_free(view);
}
