/* Scope-bound ownership: a marked local is released on every return path. */
#pragma once

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* `OWNED(kind)` calls `drop_kind(&variable)`. A module defines the drop for its own type. */
#define OWNED(kind) __attribute__((cleanup(drop_##kind)))

/* Moves ownership out of an OWNED local and leaves `empty` behind. */
#define MOVE(var, empty)                        \
	({                                      \
		__typeof__(var) moved_ = (var); \
		(var) = (empty);                \
		moved_;                         \
	})

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline void drop_fd(const int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		(void)close(*fd);
	errno = saved;
}

static inline void drop_str(char **text)
{
	free(*text);
}

/* For a pointer of any type that `free` releases. */
static inline void drop_memory(void *pointer)
{
	free(*(void **)pointer);
}
