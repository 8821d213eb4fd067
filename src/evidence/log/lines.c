#include "evidence/log/lines.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { FIRST_BLOCK = 8 << 10, LARGEST_BLOCK = 128 << 10, BACKWARD_BLOCK = 4 << 10 };

int lines_open_plain(int dir, const char *path)
{
	OWNED(fd) int fd = openat(dir, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	if (S_ISREG(status.st_mode))
		return MOVE(fd, -1);
	errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
	return -1;
}

/* Blocks start small, because most readers want only the first line. */
static ssize_t read_block(struct lines *lines)
{
	size_t held = lines->filled - lines->start;
	size_t block = lines->capacity < FIRST_BLOCK ? FIRST_BLOCK : lines->capacity;
	uint64_t position = lines->offset + held;

	if (block > LARGEST_BLOCK)
		block = LARGEST_BLOCK;
	if (lines->start)
		memmove(lines->data, lines->data + lines->start, held);
	lines->start = 0;
	lines->filled = held;
	if (held + block > lines->capacity) {
		lines->capacity = held + held / 4 + block;
		lines->data = memory_resize(lines->data, lines->capacity, 1);
	}
	if (lines->end && lines->end - position < block)
		block = (size_t)(lines->end - position);

	ssize_t count =
		TEMP_FAILURE_RETRY(pread(lines->fd, lines->data + held, block, (off_t)position));

	if (count > 0)
		lines->filled += (size_t)count;
	return count;
}

enum line_kind lines_next(struct lines *lines, struct line *line)
{
	for (size_t searched = 0;;) {
		size_t held = lines->filled - lines->start;
		const char *bytes = held ? lines->data + lines->start : "";
		const char *newline = memchr(bytes + searched, '\n', held - searched);
		size_t length = newline ? (size_t)(newline - bytes) : held;

		*line = (struct line){ bytes, length, lines->offset };
		if (length > lines->max_length)
			return LINE_TOO_LONG;
		if (newline) {
			lines->start += length + 1;
			lines->offset += length + 1;
			return LINE_WHOLE;
		}
		searched = held;

		ssize_t count = read_block(lines);

		line->bytes = lines->data;
		if (count < 0)
			return LINE_UNREADABLE;
		if (count == 0)
			return held ? LINE_FRAGMENT : LINE_END;
	}
}

void lines_put_back(struct lines *lines, const struct line *line)
{
	lines->start -= line->length + 1;
	lines->offset = line->offset;
}

bool lines_read_range(int fd, uint64_t start, uint64_t end, struct buffer *out)
{
	buffer_truncate(out, 0);
	while (start < end) {
		size_t wanted = (size_t)(end - start);
		char *room = buffer_reserve(out, wanted);
		ssize_t count = TEMP_FAILURE_RETRY(pread(fd, room, wanted, (off_t)start));

		if (count == 0)
			errno = ENODATA;
		if (count <= 0)
			return false;
		buffer_commit(out, (size_t)count);
		start += (uint64_t)count;
	}
	return true;
}

bool lines_find_start(int fd, uint64_t end, size_t max_length, uint64_t *start)
{
	OWNED(buffer) struct buffer block = { 0 };

	for (*start = end; *start > 0 && end - *start <= max_length;) {
		uint64_t from = *start > BACKWARD_BLOCK ? *start - BACKWARD_BLOCK : 0;

		if (!lines_read_range(fd, from, *start, &block))
			return false;

		const char *newline = memrchr(block.data, '\n', block.length);

		*start = newline ? from + (uint64_t)(newline - block.data) + 1 : from;
		if (newline)
			break;
	}
	errno = EMSGSIZE;
	return end - *start <= max_length;
}
