/*
 * Fetches a preset's packages into an empty folder, with the host's npm or pip.
 *
 * Hostile:  the packages, and all that they depend on.
 * Promises: none of their code runs: no script, no build and no .pth file. None of the host's files
 *           is changed or taken in. What npm and pip print goes to standard error.
 */
#pragma once

#include "broker/agent/preset.h"

/* `runtime` becomes what bin/node or bin/python leads to, as interpreter.h gives it, or stays NULL.
 */
MUST_CHECK bool registry_fetch(const struct preset *preset, const char *folder, json_t **runtime,
			       struct error *err);
