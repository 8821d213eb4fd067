/*
 * What an audit's verdict needs besides its runs: {subject, scenes, earlier}, where a scene is
 * [where, what]. Its manifest keeps it, so that it can be judged without its plan.
 *
 * Hostile:  a stored outline. No verdict hangs on it: it gives only words, and the grid's order.
 */
#pragma once

#include "study/experiment/plan.h"

/* `earlier` is as from `suite_name`. The caller owns the outline. */
json_t *outline_make(const struct plan *plan, json_t *earlier);

/* NULL if the experiment is not known to be an audit. The caller owns it. */
json_t *outline_recall(const char *runs, const json_t *manifest);
