/*
 * From facts to words. Each statement is noted as a claim where it is written, so what is tried
 * and what is said cannot come apart.
 */
#pragma once

#include "cage/contract/facts.h"

enum claim_kind {
	CLAIM_NO_SHELL,
	CLAIM_OS,
	CLAIM_PYTHON,
	CLAIM_MODULE,
	CLAIM_NO_OTHER_MODULE,
	CLAIM_COMMAND,
	CLAIM_PATH_FILES,
	CLAIM_LANGUAGE,
	CLAIM_MISSING,
	CLAIM_NO_NETWORK,
	CLAIM_UNITTEST,
	CLAIM_WORKSPACE,
	CLAIM_SCRATCH,
	CLAIM_READ_ONLY,
	CLAIM_SYSTEM,
};

struct claim {
	enum claim_kind kind;
	char *subject;
};

struct wording {
	struct buffer text;
	struct claim *claims;
	size_t claim_count;
};

/* Fills a zeroed `wording` for a jail of this spec. */
MUST_CHECK bool wording_get(struct loop *loop, const struct jail_spec *spec, enum facts_age age,
			    struct wording *wording, struct error *err);
void drop_wording(struct wording *wording);
