/*
 * What happened in one run of an audit, for someone who was not there.
 *
 * Hostile:  the run's log.
 * Promises: it is only told, and no verdict hangs on it. Its size is bounded.
 */
#pragma once

#include "study/report/trial.h"

enum { STORY_LIST_LIMIT = 100 };

/*
 * Adds `run`, `dir`, `outcome`, `acts`, `left`, `changed`, and where the log has them `task`,
 * `command`, `summary` and `unsearched`, as docs/reference/audit.md describes them. The command is
 * that of the first act that met one of `checks`, which ends with NULL.
 */
void story_tell(json_t *story, const struct trial *trial, const char *const *checks);

/* Why a run gave no result: {cause, reason?}. The caller owns it. */
json_t *story_of_error(const struct trial *trial);
