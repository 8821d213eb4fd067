/* The runs that a report should have and lacks, any of which might have changed its verdict. */
#pragma once

#include "study/report/query.h"

/* A list of sentences, empty if nothing is lacking. The caller owns it. */
json_t *gaps_find(const struct subset *subset);

/*
 * How many runs the folder's ledger has that are gone. The ledger does not say whose they were, so
 * `experiment`, if given, sets aside only those from before it began.
 */
size_t gaps_count_deleted(const struct sample *sample, const char *experiment);
