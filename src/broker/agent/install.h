/*
 * Puts an agent's packages in the cache.
 *
 * Promises: a run sees a whole installation or none, and keeps it to its end. Two that are started
 *           at once take turns.
 */
#pragma once

#include "broker/agent/preset.h"

struct install {
	bool replace; /* otherwise one that is there and usable is left alone */
	void (*on_step)(const char *words);
};

/* For a preset that has a package. */
MUST_CHECK bool install_agent(const struct preset *preset, const struct install *install,
			      struct error *err);
