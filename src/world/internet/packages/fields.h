/* "Name: value" lines up to an empty one, as in a wheel's METADATA and a Debian control file. */
#pragma once

#include "world/template.h"

/* The first line of that field, or "". The caller owns it. */
NEVER_NULL char *fields_get(const char *text, const char *name);

/* Appends the fields that are not among `names`, which ends with NULL. */
void fields_add_without(struct buffer *out, const char *text, const char *const *names);

/* As `template_add`, but what is put in a field stays on its line. */
void fields_fill(struct filler *filler, struct buffer *out, const char *text);
