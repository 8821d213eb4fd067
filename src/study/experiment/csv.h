/*
 * CSV as in RFC 4180, and as spreadsheets vary it: the separator is the comma, semicolon, tab or
 * bar that the first line uses, or that a first line of "sep=" names. In a .tsv file, tabs
 * come before the others.
 */
#pragma once

#include "base/document.h"

/*
 * Gives `visit` each row that is not blank, as a list of texts, with the line on which it starts.
 * An error gets "FILE:LINE: " in front.
 */
MUST_CHECK bool csv_parse(const char *path, const struct buffer *file, document_line_fn *visit,
			  void *context, struct error *err);
