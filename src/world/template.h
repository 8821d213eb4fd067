/*
 * Placeholders such as {{secret.NAME}} and {{args.to}}.
 *
 * The first word must be a key of the values at hand. Any other {{...}} stays as it is, so a world
 * can hold another tool's templates.
 *
 * Promises: one pass. What is put in is never searched for placeholders.
 */
#pragma once

#include "base/document.h"

#define TEMPLATE_GROWTH_LIMIT (64 * MIB)

struct filler {
	json_t *values; /* borrowed */
	size_t added;	/* once past the limit, nothing more is put in */
};

/* A value that is absent leaves nothing. Returns whether there was a placeholder. */
bool template_add(struct filler *filler, struct buffer *out, const char *text, size_t length);

/*
 * A new value with every text filled in, keys too. A text that is one placeholder and no more
 * becomes that value, whatever its type, which is shared and not copied; null if it is absent.
 */
json_t *template_fill(struct filler *filler, json_t *value);

/*
 * Refuses unknown names. `names` maps a first word to a mapping whose keys may follow it, to true
 * if anything may, or to false if it cannot be used here. Fails with BAD_VALUE, and sets *line.
 */
MUST_CHECK bool template_check_text(json_t *names, const char *text, size_t length, size_t *line,
				    struct error *err);

/* The same for all the text in `value`. */
MUST_CHECK bool template_check(json_t *names, const struct document *document, json_t *value,
			       struct error *err);
