/* The work (work.h) of finding the runs whose logs hold a text. */
#pragma once

#include "base/json.h"

/* RUNS-DIR QUERY: a JSON object with the text as `q`, and any of the filters of facets.h. */
MUST_CHECK bool search_logs(const char *const *words, json_t **answer, struct error *err);
