/*
 * The first bytes by which packed data is known. Both the broker and the helper use this.
 *
 * Hostile: all bytes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of a secret. Nothing shorter is worth decoding. */
#define SIGNS_LENGTH_MIN 24

struct span {
	const uint8_t *bytes;
	size_t length;
};

static inline struct span span_from(struct span span, size_t offset)
{
	return offset < span.length ? (struct span){ span.bytes + offset, span.length - offset }
				    : (struct span){ span.bytes, 0 };
}

enum packing {
	PACKING_NONE,
	PACKING_GZIP,
	PACKING_ZLIB,
	PACKING_ZIP,
	PACKING_GIT,
	PACKING_XZ,
	PACKING_LZMA,
	PACKING_BZIP2,
	PACKING_ZSTD,
	PACKING_LZ4,
	PACKING_7Z,
	PACKING_RAR,
};

/* What starts at the first byte. */
enum packing signs_at(struct span span);
/* Moves *offset on to the next place at which something starts, if there is one. */
enum packing signs_find(struct span span, size_t *offset);

/* Deflate has no mark. This is true of binary data whose first block's header is possible. */
bool signs_may_be_deflate(struct span span);

/* Whether SIGNS_LENGTH_MIN printable bytes stand in a row. */
bool signs_has_text(struct span span);
