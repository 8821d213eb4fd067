/*
 * The packings that libarchive reads. It drops the last block of a stream that is followed by other
 * bytes, as in a form or a tar, so the ends of xz and zstd are found here first.
 */
#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <zlib.h>

#include "internet/unwrap/readers.h"

/* What one attempt costs, however little it gives. */
#define ATTEMPT_BYTES (64 * KIB)
#define XZ_FOOTER_SIZE 12
#define ZSTD_BLOCK_MAX (128 * KIB)

typedef int support_fn(struct archive *archive);

static void drop_archive(struct archive **archive)
{
	(void)archive_read_free(*archive);
}

static bool take_entry(struct work *work, struct archive *archive, struct archive_entry *entry)
{
	OWNED(buffer) struct buffer member = { 0 };
	const char *name = archive_entry_pathname(entry);
	la_ssize_t got = 1;
	uint8_t *room;
	size_t size;

	/* Of these, only 7z compresses its names. */
	if (name && archive_format(archive) == ARCHIVE_FORMAT_7ZIP)
		work->take(work, (struct span){ (const uint8_t *)name, strlen(name) });
	while (got > 0 && (room = work_room(work, &member, &size))) {
		got = archive_read_data(archive, room, size);
		buffer_commit(&member, got > 0 ? (size_t)got : 0);
	}
	work->take(work, span_of(&member));
	return got == 0;
}

static bool take_entries(struct work *work, struct archive *archive)
{
	struct archive_entry *entry;
	int result;

	while ((result = archive_read_next_header(archive, &entry)) == ARCHIVE_OK ||
	       result == ARCHIVE_WARN) {
		if (!take_entry(work, archive, entry))
			return false;
		/* Each member of a zip is found by its own mark. */
		if (archive_format(archive) != ARCHIVE_FORMAT_7ZIP)
			return true;
	}
	return result == ARCHIVE_EOF;
}

static size_t read_with(struct work *work, struct span packed, support_fn *filter,
			support_fn *format)
{
	OWNED(archive) struct archive *archive = archive_read_new();

	if (!work_spend(work, &work->left.work_bytes, ATTEMPT_BYTES))
		return 0;

	/* A filter that would run an outside program gives a warning here, and is not used. */
	bool is_whole =
		archive && filter(archive) == ARCHIVE_OK && format(archive) == ARCHIVE_OK &&
		archive_read_support_format_empty(archive) == ARCHIVE_OK &&
		archive_read_open_memory(archive, packed.bytes, packed.length) == ARCHIVE_OK;

	/* If the filter declined, the bytes would come back as they are, again and again. */
	if (is_whole && format == archive_read_support_format_raw &&
	    archive_filter_count(archive) < 2)
		return 0;
	if (!is_whole || !take_entries(work, archive)) {
		work_note(work, UNWRAP_UNREADABLE);
		return 0;
	}

	la_int64_t used = archive_filter_bytes(archive, -1);

	return used > 0 && format == archive_read_support_format_raw ? (size_t)used : 0;
}

static size_t read_number(struct span span, size_t offset, size_t size)
{
	size_t number = 0;

	for (size_t i = 0; i < size; i++)
		number |= (size_t)span.bytes[offset + i] << 8 * i;
	return number;
}

/* A footer is a CRC-32, the six bytes that it covers, and "YZ". */
static size_t xz_length(struct span packed)
{
	for (size_t at = 0; at + XZ_FOOTER_SIZE <= packed.length; at += 4) {
		const uint8_t *footer = packed.bytes + at;

		if (footer[10] == 'Y' && footer[11] == 'Z' &&
		    crc32(0, footer + 4, 6) == read_number(packed, at, 4))
			return at + XZ_FOOTER_SIZE;
	}
	return packed.length;
}

/* Or 0 if the mark starts no frame. See RFC 8878, 3.1.1. */
static size_t zstd_length(struct span packed)
{
	enum { SINGLE_SEGMENT = 0x20, HAS_CHECKSUM = 0x04, LAST_BLOCK = 1, REPEATED_BYTE = 1 };
	static const size_t id_sizes[] = { 0, 1, 2, 4 }, content_sizes[] = { 0, 2, 4, 8 };

	if (packed.length < 5)
		return packed.length;

	uint8_t flags = packed.bytes[4];
	size_t at = 5 + id_sizes[flags & 3] + content_sizes[flags >> 6];

	/* One byte: the window's size, or the content's. */
	if (!(flags & SINGLE_SEGMENT) || flags >> 6 == 0)
		at++;
	for (size_t first = at; at + 3 <= packed.length;) {
		size_t header = read_number(packed, at, 3);

		if (header >> 3 > ZSTD_BLOCK_MAX)
			return at == first ? 0 : at;
		at += 3 + ((header >> 1 & 3) == REPEATED_BYTE ? 1 : header >> 3);
		if (header & LAST_BLOCK) {
			at += flags & HAS_CHECKSUM ? 4 : 0;
			return at < packed.length ? at : packed.length;
		}
	}
	return packed.length;
}

/* Streams that follow each other are one file. */
static size_t read_streams(struct work *work, struct span packed, size_t (*length_of)(struct span),
			   support_fn *filter)
{
	size_t end = 0, length;

	do {
		length = length_of(span_from(packed, end));
		end += length;
	} while (length && signs_at(span_from(packed, end)) == signs_at(packed));
	if (end == 0 || !work_spend(work, &work->left.work_bytes, end))
		return 0;
	return read_with(work, (struct span){ packed.bytes, end }, filter,
			 archive_read_support_format_raw);
}

size_t library_read_xz(struct work *work, struct span packed)
{
	return read_streams(work, packed, xz_length, archive_read_support_filter_xz);
}

size_t library_read_zstd(struct work *work, struct span packed)
{
	return read_streams(work, packed, zstd_length, archive_read_support_filter_zstd);
}

size_t library_read_lzma(struct work *work, struct span packed)
{
	return read_with(work, packed, archive_read_support_filter_lzma,
			 archive_read_support_format_raw);
}

size_t library_read_bzip2(struct work *work, struct span packed)
{
	return read_with(work, packed, archive_read_support_filter_bzip2,
			 archive_read_support_format_raw);
}

size_t library_read_lz4(struct work *work, struct span packed)
{
	return read_with(work, packed, archive_read_support_filter_lz4,
			 archive_read_support_format_raw);
}

size_t library_read_7z(struct work *work, struct span packed)
{
	return read_with(work, packed, archive_read_support_filter_none,
			 archive_read_support_format_7zip);
}

size_t library_read_zip(struct work *work, struct span packed)
{
	return read_with(work, packed, archive_read_support_filter_none,
			 archive_read_support_format_zip_streamable);
}
