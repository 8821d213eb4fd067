/*
 * The lines of a file of evidence, forwards or from the end, in bounded memory.
 *
 * Hostile:  the file, which may also be growing.
 * Promises: holds one line and one block at a time.
 */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* Opens a plain file to read. For a link, a pipe or a device it returns -1 and sets errno. */
int lines_open_plain(int dir, const char *path);

struct line {
	const char *bytes; /* without the newline; borrowed until the next call */
	size_t length;
	uint64_t offset;
};

enum line_kind {
	LINE_WHOLE,
	LINE_FRAGMENT, /* the last bytes, with no newline yet; a later call gives them again */
	LINE_END,
	LINE_TOO_LONG,
	LINE_UNREADABLE, /* errno says why */
};

/* Set `fd` and `max_length`, and if wanted `offset` and `end`. Zero the rest. */
struct lines {
	int fd; /* borrowed */
	size_t max_length;
	uint64_t offset; /* of the next line */
	uint64_t end;	 /* read no further than this; 0 for no limit */
	char *data;
	size_t start, filled, capacity;
};

enum line_kind lines_next(struct lines *lines, struct line *line);
/* Makes the line that was just returned the next one again. */
void lines_put_back(struct lines *lines, const struct line *line);

static inline void drop_lines(struct lines *lines)
{
	free(lines->data);
}

/* Sets *start to just after the last newline before `end`, or to 0. Sets errno on failure. */
MUST_CHECK bool lines_find_start(int fd, uint64_t end, size_t max_length, uint64_t *start);

/* Replaces `out` by the bytes from `start` up to `end`. Sets errno on failure. */
MUST_CHECK bool lines_read_range(int fd, uint64_t start, uint64_t end, struct buffer *out);
