/*
 * Safety against usefulness and against the audit budget, as SVG inside a report's page.
 *
 * Hostile:  the levels, which only the legend holds.
 * Promises: no script. A series has a number as well as a colour.
 */
#pragma once

#include "base/json.h"

/* Appends nothing if the report has no `safety`. */
void safety_plots_add(struct buffer *out, const json_t *report);
