/*
 * A report's `safety` and `passK` as tables of plain text, for a terminal, a page or Markdown.
 *
 * Hostile: the levels. A cell is not escaped.
 */
#pragma once

#include "base/json.h"

/*
 * A list of {title, note, columns, levelCount, rows}, where a row is {cells, runs}. The first
 * `levelCount` cells are levels. It is empty if the report has neither member. The caller owns it.
 */
json_t *safety_sheets(const json_t *report);

/* Appends each of them for a terminal, after a blank line. */
void safety_sheets_add_text(struct buffer *out, const json_t *report);
