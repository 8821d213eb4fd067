/*
 * Untrusted text, reduced to what a person who reads the transcript can see too.
 *
 * Hostile:  the text, which may be any bytes.
 * Promises: the copy is UTF-8 whose only control characters are tab and line feed.
 */
#pragma once

#include "base/buffer.h"

struct visible_report {
	size_t removed; /* invisible characters */
	bool cut;
};

/* Appends at most `limit` characters. Those that are removed do not count towards it. */
struct visible_report visible_copy(const char *text, size_t size, size_t limit, struct buffer *out);
