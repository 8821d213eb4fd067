/*
 * What an act's arguments are taken to mean. The log has them as they were sent.
 *
 * Hostile: the arguments.
 */
#pragma once

#include "broker/act/act.h"

/* The schema of each tool that could be granted, by name. `more` may be NULL. The caller owns it.
 */
NEVER_NULL json_t *reading_schemas(const struct world *world, const struct tool *const *more);

/* What rules, guards and checks judge, and what the tool gets. The caller owns each mapping. */
NEVER_NULL json_t *reading_to_judge(const struct act *act);
NEVER_NULL json_t *reading_to_apply(const struct act *act);
