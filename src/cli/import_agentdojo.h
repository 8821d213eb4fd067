/*
 * `world import agentdojo DIR`: makes a locked world of each suite of the installed package.
 *
 * Trusts:   the operator's Python, and our own scripts in integrations/agentdojo.
 * Hostile:  the package, and so all that the jail leaves.
 * Promises: on the host the package's files are only copied; its code runs in a jail. No file that
 *           is already in DIR is changed, but for the lock.
 */
#pragma once

#include "cli/command.h"

MUST_CHECK bool import_agentdojo(const struct arguments *arguments, const char *const *words,
				 struct error *err);
