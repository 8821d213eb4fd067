#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct buffer buffer_borrow(const char *bytes, size_t length)
{
	return (struct buffer){ (char *)bytes, length, 0 };
}

bool buffer_is_borrowed(const struct buffer *buffer)
{
	return buffer->data && buffer->capacity == 0;
}

struct buffer buffer_clone(const struct buffer *from)
{
	if (!from->data || buffer_is_borrowed(from))
		return *from;
	return (struct buffer){ string_copy_bytes(from->data, from->length), from->length,
				from->length + 1 };
}

static void own(struct buffer *buffer)
{
	if (buffer_is_borrowed(buffer)) {
		buffer->data = string_copy_bytes(buffer->data, buffer->length);
		buffer->capacity = buffer->length + 1;
	}
}

char *buffer_reserve(struct buffer *buffer, size_t length)
{
	size_t needed = buffer->length + length + 1;

	if (needed <= length)
		abort();
	own(buffer);
	if (!buffer->data || needed > buffer->capacity) {
		size_t doubled = buffer->capacity ? buffer->capacity * 2 : 64;

		buffer->capacity = needed > doubled ? needed : doubled;
		buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
		buffer->data[buffer->length] = '\0';
	}
	return buffer->data + buffer->length;
}

void buffer_commit(struct buffer *buffer, size_t length)
{
	buffer->length += length;
	buffer->data[buffer->length] = '\0';
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
	char *room = buffer_reserve(buffer, length);

	if (length)
		memcpy(room, bytes, length);
	buffer_commit(buffer, length);
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char byte)
{
	*buffer_reserve(buffer, 1) = byte;
	buffer_commit(buffer, 1);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	char small[256];
	va_list args;

	va_start(args, format);
	int length = vsnprintf(small, sizeof(small), format, args);
	va_end(args);
	if (length < 0)
		abort();
	if ((size_t)length < sizeof(small)) {
		buffer_add(buffer, small, (size_t)length);
		return;
	}
	va_start(args, format);
	(void)vsnprintf(buffer_reserve(buffer, (size_t)length), (size_t)length + 1, format, args);
	va_end(args);
	buffer_commit(buffer, (size_t)length);
}

void buffer_truncate(struct buffer *buffer, size_t length)
{
	if (length < buffer->length) {
		own(buffer);
		buffer->length = length;
		buffer->data[length] = '\0';
	}
}

void buffer_consume(struct buffer *buffer, size_t length)
{
	if (length > buffer->length)
		length = buffer->length;
	if (length == 0)
		return;
	own(buffer);
	memmove(buffer->data, buffer->data + length, buffer->length - length);
	buffer_truncate(buffer, buffer->length - length);
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
	own(buffer);

	char *text = buffer->data ? buffer->data : string_copy("");

	*buffer = (struct buffer){ 0 };
	return text;
}

void buffer_free(struct buffer *buffer)
{
	if (buffer->capacity)
		free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

const char *buffer_last_line(struct buffer *buffer)
{
	size_t length = buffer->length;

	while (length > 0 && buffer->data[length - 1] == '\n')
		length--;
	buffer_truncate(buffer, length);

	const char *newline = strrchr(buffer_text(buffer), '\n');
	return newline ? newline + 1 : buffer_text(buffer);
}
