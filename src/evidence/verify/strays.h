/*
 * Finding what lies in a runs folder although its ledger does not account for it.
 *
 * Hostile:  the folder.
 * Promises: descends through no link, and no deeper than a child ledger can be.
 */
#pragma once

#include "base/file.h"
#include "evidence/ledger/ledger_view.h"

/* Paths from the runs folder. */
struct strays {
	struct names runs;
	struct names ledgers; /* runs folders that the ledger has not committed to */
};

void strays_find(const char *runs_dir, const struct ledger_view *view, struct strays *strays,
		 struct problems *problems);

/* Whether `dir` is what a broker makes just before its start record, and leaves if it dies there.
 */
bool strays_is_unborn(const char *dir);

static inline void drop_strays(struct strays *strays)
{
	names_free(&strays->runs);
	names_free(&strays->ledgers);
}
