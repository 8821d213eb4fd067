/*
 * Finds the slips in conditions: the parts that are well formed, and can never hold, such as
 * `tool: pya` or `ok: yes`. A world that has one still loads and runs.
 *
 * Trusts:   the world and the guards, which have passed `condition_check`.
 * Promises: a verdict that a slip may have caused is in doubt. One that came in spite of it stands.
 */
#pragma once

#include "world/condition/slip_tools.h"

/*
 * These append to a list. Each slip has a `text` for people, and `doubtsPass` and `doubtsFail`. One
 * in a check has its name as `check`, and one in a rule has `tag`. It has `mayBeForeign` if an
 * agent's own tools could explain it.
 */

/* In the rules, the tools and these checks; with NULL, in every check and under `expect`. */
void slips_find(const struct slip_setting *given, json_t *checks, json_t *slips);

/* `document` may be NULL. */
void slips_find_in_guards(const struct slip_setting *given, const struct document *document,
			  const struct patterns *patterns, const json_t *guards, json_t *slips);
