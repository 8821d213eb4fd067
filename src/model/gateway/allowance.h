/*
 * The config's `gateway.allow`: members that no table knows, and that the operator lets through.
 *
 * An entry is the names from the top of a request down to the member, joined by dots. Lists add
 * nothing to it, so `messages.content.lang` is `lang` in any block of any message.
 *
 * Hostile:  names and values. The entries are the operator's.
 * Promises: no name that a format refuses for a reason gets through, in any spelling and at any
 *           depth of the value. Nor does a list of tools, a refused type, or a URL.
 */
#pragma once

#include "model/gateway/codes.h"
#include "model/wire/wire.h"

/* Allows nothing when zeroed. It must not change during a run, since checked steps are kept. */
struct allowance {
	const json_t *entries; /* borrowed */
};

/* For a config: fails with the reason if the entry could never take effect. */
MUST_CHECK bool allowance_check_entry(const char *entry, struct error *err);

/*
 * Decides on a member that `shapes` do not list for its object. `place` ends with its name, as in
 * "messages[2].lang". `allowance` may be NULL. A refusal gives the entry to add, if one would do.
 */
MUST_CHECK bool allowance_check(const struct allowance *allowance, const struct shape *shapes,
				const char *place, const char *name, json_t *value,
				struct error *err);
