/*
 * Verification of a run, a runs folder or a scene, against its ledger and optionally anchors.
 *
 * Runs in:  `agent-cage verify` and the dashboard, on any machine. It needs no private key.
 * Hostile:  all of the evidence.
 * Promises: changes nothing. A run is called anchored only if every byte of it, and of its world,
 *           is fixed by a checkpoint whose signature verifies.
 */
#pragma once

#include "base/file.h"
#include "evidence/codes.h"
#include "evidence/ledger/anchors.h"

/* From best to worst. */
enum verify_status {
	VERIFY_ANCHORED,
	VERIFY_INTACT,	 /* sealed and unchanged, but under no anchor that was given */
	VERIFY_RUNNING,	 /* its events so far verify */
	VERIFY_CRASHED,	 /* never sealed; its whole events verify */
	VERIFY_UNLISTED, /* a folder that the ledger does not know */
	VERIFY_MISSING,	 /* in the ledger, without a folder */
	VERIFY_TAMPERED,
	VERIFY_STATUSES,
};

/* "anchored" and so on. */
const char *verify_status_name(enum verify_status status);

struct verify_request {
	const char *target;   /* RUN, a runs folder or a scene */
	const char *runs_dir; /* where an id is looked up */
	/* Each of these may be NULL. A scene's own anchors are used if no others are given. */
	const char *anchors_path;
	const char *host;
	const char *key;
	const json_t *only; /* a set of ids; another run is judged only if its log is gone */
};

struct verdict {
	char *id;
	char *dir;
	enum verify_status status;
	uint64_t events;
	struct problems problems;
};

enum verify_kind { VERIFY_RUN, VERIFY_FOLDER, VERIFY_SCENE };

struct verification {
	enum verify_kind kind;
	bool passed; /* with anchors, all is anchored; else see docs/reference/evidence.md */
	enum verify_status status; /* the worst found */
	struct problems
		problems; /* of ledgers and anchors; any makes the runs under them tampered */
	struct verdict *verdicts;
	size_t count;
	struct anchor anchor;  /* the widest that holds; `size` is 0 if there is none */
	struct names notes;    /* what a reader should know, although it is no failure */
	struct names withheld; /* a scene's absent files */
};

/* Fails only if there is nothing to verify, or for a bad request. Free the result either way. */
MUST_CHECK bool verify(const struct verify_request *request, struct verification *result,
		       struct error *err);

/* What `verify --json` prints. The caller owns it. */
json_t *verification_json(const struct verification *result);

void verification_free(struct verification *result);

static inline void drop_verification(struct verification *result)
{
	verification_free(result);
}
