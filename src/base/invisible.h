/* The characters that a reader would not see, and what is done about each. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The dashboard marks every character of the table, but for tab and line feed. */
enum invisible_treatment {
	INVISIBLE_ESCAPED = 1 << 0, /* on a terminal */
	/* Also in the name of a stored file. That is part of format 1, so no row may gain or lose
	   it. */
	INVISIBLE_IN_NAMES = 1 << 1,
	INVISIBLE_REMOVED = 1 << 2, /* from untrusted text, by the defences */
	/* They leave a few: Persian, Indic scripts, Mongolian and emoji are wrong without them. */
	INVISIBLE_SHAPES = 1 << 3,
};

struct invisible_range {
	uint32_t first, last;
	unsigned treatment;
};

/* In order. */
extern const struct invisible_range invisible_ranges[];
extern const size_t invisible_range_count;

/* 0 for a character that can be seen. */
unsigned invisible_treatment_of(uint32_t character);
