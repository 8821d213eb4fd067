/* `world new`: a small world to start from, which passes `world check` as it is. */
#pragma once

#include "base/error.h"

/* The folder must be absent or empty. The world takes its name. */
MUST_CHECK bool scaffold_write(const char *folder, struct error *err);
