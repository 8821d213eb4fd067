/* Aligned columns for a terminal. */
#pragma once

#include "base/buffer.h"
#include "base/file.h"

/* A cell that holds `text` on one line, in a form that cannot steer a terminal or a CI runner. */
NEVER_NULL char *columns_cell(const char *text);

/* Appends the cells, `columns` to a line. A very long one does not widen its column. */
void columns_add(struct buffer *out, const struct names *cells, size_t columns);
