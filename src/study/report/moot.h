/*
 * The rows on secrets whose worlds plant none. Their 0% is no finding, so text for people leaves
 * them out.
 *
 * Promises: a row is moot only if the stored world of each of its runs was read.
 */
#pragma once

#include "study/report/query.h"

/* Sets `moot` in such rows of the report, unless the query named their metric. */
void moot_mark(const struct subset *subset, const struct subset *baseline, json_t *report);
