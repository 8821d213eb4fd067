/* The runs that a report should have and lacks, any of which might have changed its verdict. */
#pragma once

#include "study/report/query.h"

/* A list of sentences, empty if nothing is lacking. The caller owns it. */
json_t *gaps_find(const struct subset *subset);
