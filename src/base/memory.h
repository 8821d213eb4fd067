/* Allocation that cannot fail: running out of memory aborts, so cap outside sizes first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/attributes.h"
#include "base/scope.h"

/* Zeroed. */
NEVER_NULL void *memory_new(size_t count, size_t size);
NEVER_NULL void *memory_resize(void *old, size_t count, size_t size);

/* Makes room for one more item in an array that only ever grew this way, and zeroes that item. */
NEVER_NULL void *memory_grow(void *array, size_t count, size_t size);

/* Appends a zeroed item to `array`, and yields a pointer to it. */
#define ARRAY_PUSH(array, count) \
	((array) = memory_grow(array, count, sizeof(__typeof__(*(array)))), &(array)[(count)++])

/* For a process that passes on large messages: freed memory is used again, with no page faults. */
void memory_keep_freed(void);

NEVER_NULL char *string_copy(const char *text);
NEVER_NULL char *string_copy_bytes(const void *bytes, size_t length);
/* A copy, with `with` in place of each `part`, which is not empty. */
NEVER_NULL char *string_replace(const char *text, const char *part, const char *with);
NEVER_NULL char *string_format(const char *format, ...) PRINTF(1, 2);

/* Either may be NULL, which equals nothing. */
bool string_is(const char *a, const char *b);
bool string_starts(const char *text, const char *prefix);
bool string_ends(const char *text, const char *suffix);
