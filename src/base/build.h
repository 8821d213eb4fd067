/* Which build this is, for records and for the gates' evidence. */
#pragma once

#include "base/hash.h"
#include "base/json.h"

const char *build_version(void);

/*
 * Changes when the program, or a helper that holds a boundary, changes. It hashes the linker's
 * build ids, which are themselves hashes of the code, so a run does not pay to read megabytes.
 */
struct hash build_digest(void);

/* {"version", "digest"} */
json_t *build_describe(void);

/* As in "Linux 6.1.0 x86_64". The caller owns the text. */
char *build_kernel(void);
