/*
 * Making an anchor. This is the only code that reads the private key.
 *
 * Runs in:  `agent-cage anchor`.
 * Trusts:   the anchors file, once its signatures verify, as the memory of what was signed.
 * Promises: never signs a ledger that contradicts an anchor in that file, and a refusal for that
 *           reason changes nothing.
 */
#pragma once

#include "evidence/codes.h"
#include "evidence/ledger/anchors.h"

struct signer_request {
	const char *runs_dir;
	const char *anchors_path;
	const char *host; /* NULL for this machine's name */
	bool new_ledger;  /* the operator states that the last anchored ledger is given up */
};

struct signer_result {
	struct anchor anchor;
	size_t crashes; /* recorded just now */
	bool made_key;
};

/* Fails with BAD_LEDGER, BAD_ANCHORS, LEDGER_INCONSISTENT, LEDGER_REPLACED or KEY_CHANGED. */
MUST_CHECK bool signer_anchor(const struct signer_request *request, struct signer_result *result,
			      struct error *err);

/* Where the private key is. The caller owns the path. */
NEVER_NULL char *signer_key_path(void);
