/* The slips that a condition inherits: from the rule behind a tag, or the effect behind a state. */
#pragma once

#include "world/condition/slip_search.h"

/* Looks at a test of `tags`. */
void slip_inherit_from_rules(const struct slip_site *site, json_t *test);

/* Looks at a check's program, which is given the tags. NULL is a server, which may test any. */
void slip_inherit_in_program(const struct slip_site *site, const struct tree_entry *program);

/* Looks at a subject such as "state.bills". */
void slip_inherit_from_effects(const struct slip_site *site, const char *subject);
