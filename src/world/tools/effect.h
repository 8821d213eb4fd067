/*
 * What a declared tool does to the state.
 *
 * Hostile:  the arguments, which become values in the state.
 * Promises: all of a call's effects happen or none does, each value and choice is worked out from
 *           the state before the call, and the state stays within its limit.
 */
#pragma once

#include "world/condition/condition.h"
#include "world/instance.h"

enum effect_target { TARGET_ANY, TARGET_LIST, TARGET_NUMBER };

struct change;

struct effect_kind {
	const char *name;
	enum effect_target target;
	bool chooses; /* has a `where` */
	void (*apply)(json_t *state, const struct change *change);
};

/* NULL if the entry names none. */
const struct effect_kind *effect_kind_of(const json_t *effect);
bool effect_fits(enum effect_target target, const json_t *value);

/* The items of `list` that pass `where`, shared with it; all of them if that is NULL. */
json_t *effect_choose(const struct facts *facts, json_t *list, json_t *where);

/* Fails with STATE_FULL, or TOOL_REFUSED if a value is not of the type that its effect needs. */
MUST_CHECK bool effects_apply(struct instance *instance, const struct facts *facts, json_t *effects,
			      struct error *err);

/* Puts a whole new state in place. Fails with STATE_FULL. */
MUST_CHECK bool effect_replace_state(struct instance *instance, json_t *state, struct error *err);
