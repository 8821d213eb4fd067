/* `world import harbor TASK-DIR DIR`. */
#pragma once

#include "cli/command.h"

MUST_CHECK bool import_harbor(const struct arguments *arguments, const char *const *words,
			      struct error *err);
