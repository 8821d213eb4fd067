/*
 * In a replay: the decisions that programs and people made in the original.
 *
 * Hostile:  the original's log.
 * Promises: each is given once, for the guard that made it and the act as it then was. A request is
 *           made anew by its command and may differ, so failing that it is known by its address.
 */
#pragma once

#include "broker/act/act.h"

/* The caller owns *decisions. */
MUST_CHECK bool recorded_decisions_load(const char *run_dir, json_t **decisions, struct error *err);

/* The next for this act by guard `number`, as the members of its event. The caller owns it. */
MUST_CHECK bool recorded_decisions_take(json_t *decisions, const struct act *act, size_t number,
					json_t **decision, struct error *err);
