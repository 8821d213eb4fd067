/*
 * Checking the folder of one run, or of one scene, against what its ledger says of it.
 *
 * Hostile:  the folder.
 * Promises: reads each file once, in bounded memory, and names the first changed line of the log.
 */
#pragma once

#include "base/file.h"
#include "evidence/ledger/ledger_view.h"

struct audit {
	const char *dir;
	const char *ledger_path;
	const struct ledger_run *record;
	/* For a scene, the list of the top folders that may be absent. NULL for a run. */
	const json_t *may_withhold;

	/* Results. */
	struct problems *problems;
	struct names *withheld; /* for a scene */
	uint64_t events;
	struct hash_hex world; /* its digest, or "" */
};

void audit_run(struct audit *audit);

/* Whether `path` lies in one of the top folders in the JSON list `folders`. */
bool audit_is_withheld(const json_t *folders, const char *path);
