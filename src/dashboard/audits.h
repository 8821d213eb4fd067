/*
 * An audit, for the page.
 *
 * Promises: the verdict is reached anew from the runs, by the rules and in the words of
 *           `agent-cage audit`. A stored verdict is never shown, since runs may have come or gone.
 */
#pragma once

#include "study/report/sample.h"

/* NULL if the experiment is no audit. The caller owns it. */
json_t *audits_describe(const struct sample *sample, const char *name);
