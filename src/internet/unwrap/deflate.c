/* gzip, zlib, bare deflate and zip. zlib gives all that comes before damage, and says where it
 * ends. */
#define ZLIB_CONST
#include <zlib.h>

#include "internet/unwrap/readers.h"

/* zlib's `windowBits`. */
enum wrapper { WRAPPER_NONE = -MAX_WBITS, WRAPPER_ZLIB = MAX_WBITS, WRAPPER_GZIP = MAX_WBITS + 16 };

/* Offsets in a zip member's local header. */
enum { ZIP_FLAGS = 6, ZIP_METHOD = 8, ZIP_NAME_SIZE = 26, ZIP_EXTRA_SIZE = 28, ZIP_NAME = 30 };
enum { ZIP_STORED = 0, ZIP_DEFLATE = 8, ZIP_BZIP2 = 12, ZIP_ZSTD = 93, ZIP_XZ = 95, ZIP_LAST = 99 };
#define ZIP_IS_ENCRYPTED 1

/* A failure in fewer last bytes than this is a stream that is cut short, and then some junk. */
#define TRAILER_MIN 4

/* `is_sure` if it cannot be chance that the bytes start as a stream does. Then damage is noted. */
static size_t add_stream(struct work *work, struct span packed, enum wrapper wrapper, bool is_sure,
			 struct buffer *member)
{
	z_stream stream = { .next_in = packed.bytes, .avail_in = (uInt)packed.length };
	int result = inflateInit2(&stream, wrapper);
	size_t room;

	if (result != Z_OK)
		work_note(work, UNWRAP_FAILED);
	while (result == Z_OK && (stream.next_out = work_room(work, member, &room))) {
		stream.avail_out = (uInt)room;
		result = inflate(&stream, Z_NO_FLUSH);
		buffer_commit(member, room - stream.avail_out);
	}
	if (is_sure && result == Z_DATA_ERROR && stream.avail_in >= TRAILER_MIN)
		work_note(work, UNWRAP_UNREADABLE);

	size_t used = stream.total_in;

	(void)inflateEnd(&stream);
	(void)work_spend(work, &work->left.work_bytes, used);
	return result == Z_STREAM_END ? used : 0;
}

size_t deflate_add_zlib(struct work *work, struct span packed, struct buffer *member)
{
	return add_stream(work, packed, WRAPPER_ZLIB, true, member);
}

/* The mark alone comes by chance in a large body. See RFC 1952, 2.3.1. */
static bool has_gzip_header(struct span packed)
{
	enum {
		FLAGS = 3,
		EXTRA_FLAGS = 8,
		SYSTEM = 9,
		RESERVED = 0xe0,
		LEVELS = 6,
		SYSTEM_MAX = 19
	};
	const uint8_t *head = packed.bytes;

	return packed.length > SYSTEM && !(head[FLAGS] & RESERVED) &&
	       !(head[EXTRA_FLAGS] & ~LEVELS) &&
	       (head[SYSTEM] <= SYSTEM_MAX || head[SYSTEM] == UINT8_MAX);
}

/* Streams that follow each other are one file. */
size_t deflate_read_gzip(struct work *work, struct span packed)
{
	OWNED(buffer) struct buffer member = { 0 };
	size_t end = 0, used;

	do {
		used = add_stream(work, span_from(packed, end), WRAPPER_GZIP,
				  has_gzip_header(packed), &member);
		end += used;
	} while (used && signs_at(span_from(packed, end)) == PACKING_GZIP);
	work->take(work, span_of(&member));
	return end;
}

static size_t read_stream(struct work *work, struct span packed, enum wrapper wrapper, bool is_sure)
{
	OWNED(buffer) struct buffer member = { 0 };
	size_t used = add_stream(work, packed, wrapper, is_sure, &member);

	/* Bytes that only look like a stream mostly give a few bytes before they fail. */
	if (used || member.length >= SIGNS_LENGTH_MIN)
		work->take(work, span_of(&member));
	return used;
}

size_t deflate_read_zlib(struct work *work, struct span packed)
{
	return read_stream(work, packed, WRAPPER_ZLIB, false);
}

size_t deflate_read_bare(struct work *work, struct span packed)
{
	return read_stream(work, packed, WRAPPER_NONE, false);
}

static size_t read_16(struct span span, size_t offset)
{
	return span.bytes[offset] | (size_t)span.bytes[offset + 1] << 8;
}

/* One member. Neither its sizes nor the directory are needed, so a streamed or cut zip reads too.
 */
size_t deflate_read_zip(struct work *work, struct span packed)
{
	if (packed.length < ZIP_NAME || read_16(packed, ZIP_METHOD) > ZIP_LAST)
		return 0;
	if (read_16(packed, ZIP_FLAGS) & ZIP_IS_ENCRYPTED) {
		work_note(work, UNWRAP_UNREADABLE);
		return 0;
	}

	size_t start = ZIP_NAME + read_16(packed, ZIP_NAME_SIZE) + read_16(packed, ZIP_EXTRA_SIZE);
	size_t used;

	switch (read_16(packed, ZIP_METHOD)) {
	case ZIP_DEFLATE:
		used = read_stream(work, span_from(packed, start), WRAPPER_NONE, true);
		return used ? start + used : 0;
	case ZIP_STORED:
	case ZIP_BZIP2:
	case ZIP_ZSTD:
	case ZIP_XZ:
		/* These lie in the open, or have marks of their own. */
		return 0;
	default:
		return library_read_zip(work, packed);
	}
}
