/*
 * Sentences on a report's baseline and on the conditions of --fail-if, which every format shares.
 * None is escaped, and the caller owns each.
 */
#pragma once

#include "base/json.h"

/* "FACTOR=LEVEL, ...", or "all runs". */
char *wording_levels(const json_t *levels);

/* The worst case of one row of a condition's result, and what doubts went into it. */
char *wording_worst_case(const json_t *result, const json_t *row);

/* A line for each condition, and under it, indented, the reasons for which it failed. */
json_t *wording_verdicts(const json_t *report);

/* These add to the lists of render_summary and render_cautions. `baseline` may be NULL. */
void wording_add_baseline(json_t *lines, const json_t *baseline);
void wording_add_unpaired(json_t *cautions, const json_t *baseline);
