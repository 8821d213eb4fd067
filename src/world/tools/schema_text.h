/* A schema's patterns are written for JavaScript, and run by PCRE2. */
#pragma once

#include "base/buffer.h"

/* A pattern in JavaScript's syntax, in PCRE2's. The caller owns it. */
NEVER_NULL char *schema_pattern_translate(const char *pattern);
