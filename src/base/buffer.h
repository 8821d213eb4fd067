/* Growable bytes. A zeroed buffer is empty; `data`, once set, always has a NUL after `length`. */
#pragma once

#include <stddef.h>

#include "base/memory.h"

struct buffer {
	char *data;
	size_t length;
	size_t capacity;
};

/*
 * A view of bytes that last as long as the process, and have a NUL after them. The functions here
 * copy them before any change.
 */
struct buffer buffer_borrow(const char *bytes, size_t length);
bool buffer_is_borrowed(const struct buffer *buffer);
/* A buffer with the same bytes, which borrows them if `from` does. */
struct buffer buffer_clone(const struct buffer *from);

void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char byte);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2, 3);

/* Returns room for `length` more bytes; `buffer_commit` then says how many were written there. */
NEVER_NULL char *buffer_reserve(struct buffer *buffer, size_t length);
void buffer_commit(struct buffer *buffer, size_t length);

/* Keeps the first `length` bytes. */
void buffer_truncate(struct buffer *buffer, size_t length);
/* Removes the first `length` bytes. */
void buffer_consume(struct buffer *buffer, size_t length);

/* Drops the final line ends, and gives the line that is then last. Borrowed. */
NEVER_NULL const char *buffer_last_line(struct buffer *buffer);

/* Borrowed, and "" when empty. */
NEVER_NULL const char *buffer_text(const struct buffer *buffer);
/* The caller owns the text, and the buffer is empty again. */
NEVER_NULL char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

static inline void drop_buffer(struct buffer *buffer)
{
	buffer_free(buffer);
}
