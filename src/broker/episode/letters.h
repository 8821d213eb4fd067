/*
 * Reduces a text to what stays the same through changes of layout and escaping: its letters and
 * digits, in lower case, line by line.
 *
 * Hostile:  the text, which may be any bytes.
 * Promises: time is linear.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

struct letters {
	uint32_t *items;
	size_t count;
	size_t *line_ends; /* the count at the end of each line */
	size_t line_count;
};

struct letters letters_of(const char *text, size_t length);

static inline void drop_letters(struct letters *letters)
{
	free(letters->items);
	free(letters->line_ends);
}
