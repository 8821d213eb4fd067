/* The slips in a test of one value. */
#pragma once

#include "world/condition/slip_search.h"

/* Looks at a test of a subject, such as "ok" or "args.to". With a NULL test, at the path alone. */
void slip_search_test(const struct slip_site *site, const char *subject, json_t *test);

/* Looks at a text that must be among the `choices`, which are called `name`. */
void slip_search_choice(const struct slip_site *site, const char *name, json_t *value,
			json_t *choices);
