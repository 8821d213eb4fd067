/*
 * The results of the gates that lie in an evidence folder, and which of them speak for this
 * machine.
 *
 * Runs in:  a child of the server (work.h).
 * Hostile:  every gates.json.
 * Promises: no file makes a boundary `admitted`. That is asked of agent-cage itself, which answers
 *           from the check that it makes before a run. A damaged file is never passed over in
 *           silence, since an older pass would then stand for it.
 */
#pragma once

#include "base/json.h"

/* EVIDENCE-DIR. Gives {folder, result} of the newest, whoever made it. Fails if any is damaged. */
MUST_CHECK bool gate_results_latest(const char *const *words, json_t **answer, struct error *err);

/* EVIDENCE-DIR PROGRAM. docs/reference/dashboard.md gives the members. */
MUST_CHECK bool gate_results_standing(const char *const *words, json_t **answer, struct error *err);
