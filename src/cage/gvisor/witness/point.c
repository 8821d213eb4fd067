#include "cage/gvisor/witness/point.h"

#include <string.h>

#define FIELD_CONTEXT 1
#define FIELD_RETURN 2
#define FIELD_STARTED_ARGV 3
#define FIELD_EXEC_ARGV 7

enum wire_type { VARINT = 0, FIXED_64 = 1, BYTES = 2, FIXED_32 = 5 };

/* The messages that lie within a point. These numbers are no point's. */
enum { IN_CONTEXT = 1 << 16, IN_RETURN };

struct header {
	uint16_t size;
	uint16_t type;
	uint32_t dropped;
};

struct field {
	uint64_t number;
	enum wire_type type;
	uint64_t value;
	struct span content;
};

#define NUMBER(member) VARINT, offsetof(struct point, member)
#define SPAN(member) BYTES, offsetof(struct point, member)

static const struct {
	unsigned message;
	unsigned number;
	enum wire_type type;
	size_t offset;
} known_fields[] = {
	{ IN_CONTEXT, 2, NUMBER(thread) },
	{ IN_CONTEXT, 4, NUMBER(process) },
	{ IN_CONTEXT, 8, SPAN(cwd) },
	{ IN_RETURN, 1, NUMBER(result) },
	{ IN_RETURN, 2, NUMBER(failure) },
	{ POINT_RAW, 4, NUMBER(number) },
	{ POINT_RAW, 5, NUMBER(arguments[0]) },
	{ POINT_RAW, 6, NUMBER(arguments[1]) },
	{ POINT_RAW, 7, NUMBER(arguments[2]) },
	{ POINT_RAW, 8, NUMBER(arguments[3]) },
	{ POINT_RAW, 9, NUMBER(arguments[4]) },
	{ POINT_RAW, 10, NUMBER(arguments[5]) },
	{ POINT_CLONED, 4, NUMBER(child) },
	{ POINT_STARTED, 2, SPAN(path) },
	{ POINT_EXEC, 6, SPAN(path) },
	{ POINT_OPEN, 3, NUMBER(number) },
	{ POINT_OPEN, 4, NUMBER(fd) },
	{ POINT_OPEN, 5, SPAN(fd_path) },
	{ POINT_OPEN, 6, SPAN(path) },
	{ POINT_OPEN, 7, NUMBER(flags) },
	{ POINT_CLOSE, 4, NUMBER(fd) },
	{ POINT_CLOSE, 5, SPAN(fd_path) },
	{ POINT_CONNECT, 4, NUMBER(fd) },
	{ POINT_CONNECT, 6, SPAN(address) },
	{ POINT_SOCKET, 4, NUMBER(arguments[0]) },
	{ POINT_SOCKET, 5, NUMBER(flags) },
};

static bool take_bytes(struct span *rest, uint64_t size, struct span *taken)
{
	if (size > rest->size)
		return false;
	*taken = (struct span){ rest->bytes, size };
	*rest = (struct span){ rest->bytes + size, rest->size - size };
	return true;
}

static bool take_varint(struct span *rest, uint64_t *value)
{
	struct span byte;

	*value = 0;
	for (unsigned shift = 0; shift < 64 && take_bytes(rest, 1, &byte); shift += 7) {
		*value |= (uint64_t)(*byte.bytes & 0x7f) << shift;
		if (*byte.bytes < 0x80)
			return true;
	}
	return false;
}

static bool take_field(struct span *rest, struct field *field)
{
	uint64_t key;

	if (!take_varint(rest, &key))
		return false;
	*field = (struct field){ .number = key >> 3, .type = key & 7 };
	switch (field->type) {
	case VARINT:
		return take_varint(rest, &field->value);
	case BYTES:
		return take_varint(rest, &field->value) &&
		       take_bytes(rest, field->value, &field->content);
	case FIXED_64:
		return take_bytes(rest, 8, &field->content);
	case FIXED_32:
		return take_bytes(rest, 4, &field->content);
	default:
		return false;
	}
}

static void keep_field(unsigned message, const struct field *field, struct point *point)
{
	for (size_t i = 0; i < COUNT_OF(known_fields); i++) {
		char *member = (char *)point + known_fields[i].offset;

		if (known_fields[i].message != message || known_fields[i].number != field->number ||
		    known_fields[i].type != field->type)
			continue;
		if (field->type == VARINT)
			memcpy(member, &field->value, sizeof(field->value));
		else
			memcpy(member, &field->content, sizeof(field->content));
		return;
	}
}

static bool read_inner(unsigned message, struct span rest, struct point *point)
{
	for (struct field field; rest.size > 0; keep_field(message, &field, point))
		if (!take_field(&rest, &field))
			return false;
	return true;
}

bool point_read(const void *bytes, size_t size, struct point *point)
{
	struct span rest = { bytes, size }, head;
	struct header header;

	if (size < sizeof(header))
		return false;
	memcpy(&header, bytes, sizeof(header));
	if (header.size < sizeof(header) || !take_bytes(&rest, header.size, &head))
		return false;
	*point = (struct point){ .type = header.type, .dropped = header.dropped, .body = rest };
	for (struct field field; rest.size > 0; keep_field(header.type, &field, point)) {
		if (!take_field(&rest, &field))
			return false;

		bool is_context = field.type == BYTES && field.number == FIELD_CONTEXT;
		bool is_return = field.type == BYTES && field.number == FIELD_RETURN &&
				 point->type >= POINT_RAW;

		if ((is_context || is_return) &&
		    !read_inner(is_context ? IN_CONTEXT : IN_RETURN, field.content, point))
			return false;
		point->has_returned |= is_return;
	}
	return point->thread <= INT32_MAX && point->process <= INT32_MAX &&
	       point->child <= INT32_MAX;
}

void point_arguments(const struct point *point, struct arguments *arguments)
{
	uint64_t number = point->type == POINT_STARTED ? FIELD_STARTED_ARGV : FIELD_EXEC_ARGV;
	struct span rest = point->body;
	size_t count = 0, used = 0;

	arguments->truncated = false;
	for (struct field field; !arguments->truncated && take_field(&rest, &field);) {
		if (field.number != number || field.type != BYTES)
			continue;
		arguments->truncated = count == MAX_ARGUMENTS || used + 1 >= MAX_ARGUMENT_BYTES;
		if (arguments->truncated)
			break;

		size_t room = MAX_ARGUMENT_BYTES - used - 1;
		size_t size = field.content.size < room ? field.content.size : room;

		arguments->truncated = size < field.content.size;
		arguments->argv[count++] =
			memcpy(arguments->text + used, field.content.bytes, size);
		arguments->text[used + size] = '\0';
		used += size + 1;
	}
	arguments->argv[count] = NULL;
}

char *span_text(struct span span, size_t max_bytes)
{
	if (span.size > max_bytes)
		return NULL;
	return span.size > 0 ? string_copy_bytes(span.bytes, span.size) : string_copy("");
}
