#include "internet/unwrap/signs.h"

#include <string.h>

#include "base/text.h"

#define MARK(text) text, sizeof(text) - 1
#define TEXT_SAMPLE 64

/* By first byte, of which no two marks have the same. */
static const struct sign {
	const char *mark;
	size_t length;
	enum packing packing;
} signs[256] = {
	[0x1f] = { MARK("\x1f\x8b\x08"), PACKING_GZIP },
	['x'] = { MARK("x"), PACKING_ZLIB },
	['P'] = { MARK("PK\3\4"), PACKING_ZIP },
	[0xfd] = { MARK("\3757zXZ\0"), PACKING_XZ },
	[']'] = { MARK("]\0\0"), PACKING_LZMA },
	['B'] = { MARK("BZh"), PACKING_BZIP2 },
	['('] = { MARK("(\xb5\x2f\xfd"), PACKING_ZSTD },
	[0x04] = { MARK("\x04\x22\x4d\x18"), PACKING_LZ4 },
	['7'] = { MARK("7z\xbc\xaf\x27\x1c"), PACKING_7Z },
	['R'] = { MARK("Rar!\x1a\x07"), PACKING_RAR },
};

static bool has(struct span span, size_t offset, const char *mark, size_t length)
{
	return span.length >= offset + length && memcmp(span.bytes + offset, mark, length) == 0;
}

static bool is_text(uint8_t byte)
{
	return (byte >= ' ' && byte < 0x7f) || byte == '\n' || byte == '\r' || byte == '\t';
}

/* See RFC 1951, 3.2.3 to 3.2.7. */
static bool starts_deflate_block(struct span span)
{
	enum { STORED, FIXED, DYNAMIC, CODES_MAX = 29 };
	const uint8_t *head = span.bytes;

	if (span.length < 5)
		return false;
	switch (head[0] >> 1 & 3) {
	case STORED:
		return (head[1] ^ head[3]) == 0xff && (head[2] ^ head[4]) == 0xff;
	case FIXED:
		return true;
	case DYNAMIC:
		return head[0] >> 3 <= CODES_MAX && (head[1] & 31) <= CODES_MAX;
	default:
		return false;
	}
}

static bool starts_zlib(struct span span)
{
	enum { HAS_DICTIONARY = 0x20 };

	return span.length > 2 && (span.bytes[0] << 8 | span.bytes[1]) % 31 == 0 &&
	       !(span.bytes[1] & HAS_DICTIONARY) && starts_deflate_block(span_from(span, 2));
}

enum packing signs_at(struct span span)
{
	if (span.length == 0)
		return PACKING_NONE;

	const struct sign *sign = &signs[span.bytes[0]];

	if (has(span, 0, MARK("PACK\0\0\0\2")))
		return PACKING_GIT;
	if (!sign->mark || !has(span, 0, sign->mark, sign->length))
		return PACKING_NONE;

	/* These marks are too short to be believed alone. */
	if ((sign->packing == PACKING_ZLIB && !starts_zlib(span)) ||
	    (sign->packing == PACKING_BZIP2 && !has(span, 4, MARK("1AY&SY"))) ||
	    (sign->packing == PACKING_LZMA &&
	     !has(span, 5, MARK("\xff\xff\xff\xff\xff\xff\xff\xff\0"))))
		return PACKING_NONE;
	return sign->packing;
}

enum packing signs_find(struct span span, size_t *offset)
{
	for (size_t at = *offset; at < span.length; at++) {
		if (!signs[span.bytes[at]].mark)
			continue;

		enum packing packing = signs_at(span_from(span, at));

		if (packing != PACKING_NONE) {
			*offset = at;
			return packing;
		}
	}
	return PACKING_NONE;
}

bool signs_may_be_deflate(struct span span)
{
	const char *text = (const char *)span.bytes;
	size_t sample = span.length < TEXT_SAMPLE ? span.length : TEXT_SAMPLE;

	return starts_deflate_block(span) &&
	       !text_is_clean(text, text_whole_characters(text, sample));
}

bool signs_has_text(struct span span)
{
	size_t in_a_row = 0;

	for (size_t i = 0; i < span.length && in_a_row < SIGNS_LENGTH_MIN; i++)
		in_a_row = (in_a_row + 1) * is_text(span.bytes[i]);
	return in_a_row == SIGNS_LENGTH_MIN;
}
