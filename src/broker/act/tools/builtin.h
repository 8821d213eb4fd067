/* The tools that every workload has, unless its world or its policy takes some away. */
#pragma once

#include "broker/act/tools/tool.h"

/* Ends with NULL. */
extern const struct tool *const builtin_tools[];
