/*
 * A git pack; see gitformat-pack(5). A delta is resolved if it names its base by offset, as push
 * and bundle do for a base in the same pack. Otherwise the bytes that it inserts are taken, joined.
 */
#include "internet/unwrap/readers.h"

#define HEADER_SIZE 12
#define SHA1_SIZE 20
#define SHA256_SIZE 32
#define MORE 0x80
/* Objects are kept as bases in this share of the memory that is left. */
#define KEPT_SHARE 4

enum { TYPE_OFFSET_DELTA = 6, TYPE_NAMED_DELTA = 7 };

struct object {
	size_t offset;
	uint8_t *bytes;
	size_t length;
};

struct pack {
	struct work *work;
	struct span bytes;
	struct object *kept; /* by offset */
	size_t kept_count, room;
};

/* 0 past the end, which ends every number. */
static uint8_t next_byte(struct span *rest)
{
	uint8_t byte = rest->length ? rest->bytes[0] : 0;

	*rest = span_from(*rest, 1);
	return byte;
}

static void skip_number(struct span *rest)
{
	while (next_byte(rest) & MORE)
		continue;
}

static size_t read_distance(struct span *rest)
{
	uint8_t byte = next_byte(rest);
	size_t distance = byte & 0x7f;

	while (byte & MORE) {
		byte = next_byte(rest);
		distance = (distance + 1) << 7 | (byte & 0x7f);
	}
	return distance;
}

/* Each set bit of `present` stands for one byte of the number. */
static size_t read_sparse(struct span *rest, unsigned present)
{
	size_t number = 0;

	for (unsigned i = 0; present >> i; i++)
		if (present >> i & 1)
			number |= (size_t)next_byte(rest) << 8 * i;
	return number;
}

/* Without a base, or if it does not fit in `room`, returns false with only the insertions. */
static bool apply_delta(struct span delta, const struct object *base, size_t room,
			struct buffer *result)
{
	struct span rest = delta;

	skip_number(&rest);
	skip_number(&rest);
	while (rest.length) {
		uint8_t code = next_byte(&rest);

		if (!(code & MORE)) {
			buffer_add(result, rest.bytes, code < rest.length ? code : rest.length);
			rest = span_from(rest, code);
			continue;
		}

		size_t offset = read_sparse(&rest, code & 0x0f);
		size_t size = read_sparse(&rest, code >> 4 & 0x07) ?: 0x10000;

		if (!base)
			continue;
		if (offset + size > base->length || result->length + size > room)
			return false;
		buffer_add(result, base->bytes + offset, size);
	}
	return base != NULL;
}

static int compare_offset(const void *wanted, const void *object)
{
	size_t a = *(const size_t *)wanted, b = ((const struct object *)object)->offset;

	return (a > b) - (a < b);
}

static const struct object *find_object(const struct pack *pack, size_t offset)
{
	if (!pack->kept)
		return NULL;
	return bsearch(&offset, pack->kept, pack->kept_count, sizeof(*pack->kept), compare_offset);
}

static void keep(struct pack *pack, size_t offset, struct span content)
{
	size_t cost = content.length + sizeof(struct object);

	if (cost > pack->room)
		return;
	pack->room -= cost;
	*ARRAY_PUSH(pack->kept, pack->kept_count) = (struct object){
		offset, (uint8_t *)string_copy_bytes(content.bytes, content.length), content.length
	};
}

static void take_delta(struct pack *pack, size_t offset, struct span delta,
		       const struct object *base)
{
	OWNED(buffer) struct buffer result = { 0 };
	struct work *work = pack->work;

	if (base && apply_delta(delta, base, pack->room, &result)) {
		keep(pack, offset, span_of(&result));
	} else {
		(void)work_spend(work, &work->left.work_bytes, result.length);
		buffer_free(&result);
		(void)apply_delta(delta, NULL, 0, &result);
	}
	work->take(work, span_of(&result));
}

/* Returns where the next object starts, or 0 if this one is damaged or cut short. */
static size_t read_object(struct pack *pack, size_t offset)
{
	OWNED(buffer) struct buffer content = { 0 };
	struct span rest = span_from(pack->bytes, offset);
	unsigned type = rest.bytes[0] >> 4 & 7;
	const struct object *base = NULL;

	skip_number(&rest);
	if (type == TYPE_OFFSET_DELTA)
		base = find_object(pack, offset - read_distance(&rest));
	/* A pack does not say which hash names its objects. */
	if (type == TYPE_NAMED_DELTA)
		rest = span_from(rest, signs_at(span_from(rest, SHA1_SIZE)) == PACKING_ZLIB
					       ? SHA1_SIZE
					       : SHA256_SIZE);

	size_t used = deflate_add_zlib(pack->work, rest, &content);

	if (type >= TYPE_OFFSET_DELTA) {
		take_delta(pack, offset, span_of(&content), base);
	} else {
		keep(pack, offset, span_of(&content));
		pack->work->take(pack->work, span_of(&content));
	}
	return used ? pack->bytes.length - rest.length + used : 0;
}

size_t git_pack_read(struct work *work, struct span packed)
{
	size_t reserved = work->left.held_bytes / KEPT_SHARE;
	struct pack pack = { .work = work, .bytes = packed, .room = reserved };
	size_t count = 0, end = HEADER_SIZE;

	if (packed.length < HEADER_SIZE)
		return 0;
	for (size_t i = HEADER_SIZE - 4; i < HEADER_SIZE; i++)
		count = count << 8 | packed.bytes[i];
	work->left.held_bytes -= reserved;
	for (; count > 0 && end < packed.length && !work->is_over; count--) {
		size_t next = read_object(&pack, end);

		if (!next)
			break;
		end = next;
	}
	work->left.held_bytes += reserved;
	for (size_t i = 0; i < pack.kept_count; i++)
		free(pack.kept[i].bytes);
	free(pack.kept);
	return end;
}
