#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void *checked(void *pointer)
{
	if (!pointer) {
		(void)fputs("OUT_OF_MEMORY: agent-cage could not allocate memory\n", stderr);
		abort();
	}
	return pointer;
}

void *memory_new(size_t count, size_t size)
{
	return checked(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *memory_grow(void *array, size_t count, size_t size)
{
	/* The capacity is the next power of two, so it needs no field of its own. */
	if (!array || (count & (count - 1)) == 0)
		array = memory_resize(array, count ? count * 2 : 1, size);
	memset((char *)array + count * size, 0, size);
	return array;
}

void memory_keep_freed(void)
{
	/* The first is the most that glibc takes. */
	(void)mallopt(M_MMAP_THRESHOLD, 32 << 20);
	(void)mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

char *string_copy(const char *text)
{
	return string_copy_bytes(text, strlen(text));
}

char *string_copy_bytes(const void *bytes, size_t length)
{
	char *copy = memory_resize(NULL, length + 1, 1);

	if (length)
		memcpy(copy, bytes, length);
	copy[length] = '\0';
	return copy;
}

char *string_format(const char *format, ...)
{
	char *text = NULL;
	va_list args;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return checked(length < 0 ? NULL : text);
}

char *string_replace(const char *text, const char *part, const char *with)
{
	const char *found = strstr(text, part);

	if (!found)
		return string_copy(text);

	OWNED(str) char *rest = string_replace(found + strlen(part), part, with);

	return string_format("%.*s%s%s", (int)(found - text), text, with, rest);
}

bool string_is(const char *a, const char *b)
{
	return a && b && strcmp(a, b) == 0;
}

bool string_starts(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool string_ends(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && memcmp(text + length - tail, suffix, tail) == 0;
}
