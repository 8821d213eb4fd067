/*
 * The slips that no schema shows: tests that must all hold of one value, and cannot.
 *
 * Promises: it names only what it can prove.
 */
#pragma once

#include "world/condition/slip_search.h"

/* Looks at a whole condition, or at a test of the subject `name`. */
void slip_search_contradictions(const struct slip_site *site, const char *name, json_t *condition);
