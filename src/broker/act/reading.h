/*
 * What an act's arguments are taken to mean. The log has them as they were sent.
 *
 * Hostile: the arguments.
 */
#pragma once

#include "broker/act/act.h"

/*
 * The schema of each tool that could be granted, by name: the built-in ones, `more`, and the
 * world's `own`. Either may be NULL. The caller owns it.
 */
NEVER_NULL json_t *reading_schemas(json_t *own, const struct tool *const *more);

/* What rules, guards and checks judge, and what the tool gets. The caller owns each mapping. */
NEVER_NULL json_t *reading_to_judge(const struct act *act);
NEVER_NULL json_t *reading_to_apply(const struct act *act);

/* Whether its tool is that of a server which takes arguments as they were sent, and unchecked. */
bool reading_is_raw(const struct act *act);
