/*
 * One of our images as the base of a Dockerfile, in place of one that would be pulled.
 *
 * Hostile:  the Dockerfile's text.
 */
#pragma once

#include "base/file.h"
#include "base/hash.h"
#include "cage/image/draft.h"

/* Writes the image as an OCI layout in the new folder `layout`. `id` is what FROM can name. */
MUST_CHECK bool standin_export(struct draft *draft, const char *image, const char *layout,
			       struct hash_hex *id, struct error *err);

/*
 * Appends the Dockerfile with `id` in each FROM that names neither scratch nor an earlier stage.
 * Lines keep their numbers. The names that were replaced go to `replaced`.
 */
void standin_rewrite(const char *dockerfile, const char *id, struct buffer *out,
		     struct names *replaced);
