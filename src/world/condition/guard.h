/*
 * Conditions on an act that is not yet applied, which stand outside the world: a run config's.
 *
 * Hostile:  the act.
 * Promises: they mean what they would in a rule. Nothing of the world is changed.
 */
#pragma once

#include "world/instance.h"

/*
 * Checks the condition under `key` in `holder`, and adds to `patterns`. `document` may be NULL.
 * So may `world`, and then any {{secret.NAME}} and {{slot.NAME}} will do.
 */
MUST_CHECK bool guard_condition_check(const struct world *world, const struct document *document,
				      json_t *holder, const char *key, struct patterns *patterns,
				      struct error *err);

/* `act` has the members of its event. Undecided means that a search hit its limit. */
enum truth guard_condition_test(const struct instance *instance, const struct patterns *patterns,
				json_t *condition, json_t *act);
