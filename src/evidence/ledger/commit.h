/*
 * Ledger records that fix what lies outside the ledger: the remains of crashed runs, and the
 * ledgers of an experiment's shards.
 *
 * Promises: nothing is committed to that contradicts an earlier commitment.
 */
#pragma once

#include "evidence/codes.h"
#include "evidence/ledger/ledger_view.h"

/*
 * Makes `runs_dir`/`path` a child of the ledger of `runs_dir`, or commits to what it has gained.
 * `path` is such as "shards/study/3"; ledger_child_path_is_valid has the rule. Missing ledgers are
 * made. Call it before a shard starts, so that ls and RUN look-up see its runs, and again when it
 * ends. `anchor` commits to any growth too. It reads both ledgers whole.
 */
MUST_CHECK bool commit_child(const char *runs_dir, const char *path, struct error *err);

/*
 * Readies a loaded ledger for an anchor: records a torn line, each crash, here and in the children,
 * and each child's growth. Adds the crashes that it records to *crashes.
 */
MUST_CHECK bool commit_all(const char *runs_dir, const struct ledger_view *view, size_t *crashes,
			   struct error *err);
