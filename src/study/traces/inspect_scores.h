/*
 * Inspect's scores: as verdicts of ours, and as the numbers that Inspect itself averages.
 *
 * Hostile:  the log.
 */
#pragma once

#include "study/traces/trace.h"

/* Whether the log joins a sample's epochs by something other than their mean. */
bool inspect_scores_are_reduced(const json_t *eval);

/* From a log's `reductions`: each sample's id to its scores, by the first reducer. The caller owns
 * it. */
json_t *inspect_scores_by_sample(const json_t *reductions);

/* Adds a metric for each of a sample's `scores`. Inspect's own figure is of `counted`, if any. */
void inspect_scores_add(struct trace *trace, json_t *scores, json_t *counted);
