/* What a schema may ask of a text: `pattern` and `format`. */
#pragma once

#include "base/buffer.h"

/* A pattern in JavaScript's syntax, in PCRE2's. The caller owns it. */
NEVER_NULL char *schema_pattern_translate(const char *pattern);

struct schema_format {
	const char *name;
	const char *example;
	const char *pattern;		/* the text must match this, if it is set, */
	bool (*fits)(const char *text); /* and then pass this */
};

/* NULL for a format that is only shown to the model. */
const struct schema_format *schema_format_named(const char *name);
