/*
 * The work (work.h) behind the experiments' views. The figures, and the words for them, are those
 * of `agent-cage report`.
 */
#pragma once

#include "base/json.h"

/* RUNS-DIR */
MUST_CHECK bool figures_progress(const char *const *words, json_t **answer, struct error *err);
MUST_CHECK bool figures_superseded(const char *const *words, json_t **answer, struct error *err);

/* RUNS-DIR WHERE BY COMPARE, of which the last three may be empty. */
MUST_CHECK bool figures_report(const char *const *words, json_t **answer, struct error *err);

/* The same, and then an EXPERIMENT, which may be empty too. Fails with NOT_FOUND or BAD_QUERY. */
MUST_CHECK bool figures_study(const char *const *words, json_t **answer, struct error *err);
