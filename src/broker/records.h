/*
 * A user's file of records: JSON Lines, or one JSON list, as `json.dump` and most data sets give.
 *
 * Promises: a record is never a list itself, so the two forms cannot be taken for each other.
 */
#pragma once

#include "base/buffer.h"
#include "base/document.h"

/* As `document_parse_lines`. In a list, `visit` and an error get the item's number for a line. */
MUST_CHECK bool records_parse(const char *path, const struct buffer *file, document_line_fn *visit,
			      void *context, struct error *err);
