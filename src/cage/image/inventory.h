/* What a new root holds, read from its package database and its folders of programs. */
#pragma once

#include "base/json.h"

/*
 * Adds to the manifest "packages" ({name: version}; empty without dpkg) and "commands". With a
 * "spec", it also adds "provides": for each of its packages, the names by which a contract could
 * mention it. The root must come from the unpacker, whose links all stay inside.
 */
MUST_CHECK bool inventory_take(const char *root, json_t *manifest, struct error *err);
