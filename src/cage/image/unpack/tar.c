#include "cage/image/unpack/tar.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <sys/stat.h>

#include "base/units.h"
#include "cage/image/codes.h"
#include "cage/image/layout.h"

#define BLOCK_BYTES (64 * KIB)
#define PADDING_MAX_BLOCKS 256
#define LAYERS_MAX_BYTES (IMAGE_MAX_BYTES + (int64_t)IMAGE_MAX_ENTRIES * 2048)
#define OVERFLOW_ID 65534

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"

static void drop_archive(struct archive **archive)
{
	(void)archive_read_free(*archive);
}

static struct archive *new_reader(bool decompresses)
{
	static int (*const filters[])(struct archive *) = {
		archive_read_support_filter_gzip,
		archive_read_support_filter_xz,
		archive_read_support_filter_zstd,
		archive_read_support_filter_bzip2,
	};
	struct archive *archive = archive_read_new();

	if (!archive)
		abort();
	for (size_t i = 0; decompresses && i < COUNT_OF(filters); i++)
		(void)filters[i](archive);
	return archive;
}

static bool damaged(struct archive *archive, struct error *err)
{
	const char *cause = archive_error_string(archive);

	return error_set(err, ERR_BAD_ARCHIVE, "not a sound tar archive: %s",
			 cause ? cause : "it ends too soon");
}

static bool copy_content(struct archive *archive, int fd, int64_t size, struct error *err)
{
	const void *block;
	la_int64_t offset;
	size_t length;
	int outcome;

	while ((outcome = archive_read_data_block(archive, &block, &length, &offset)) ==
	       ARCHIVE_OK) {
		if (offset < 0 || offset > size || length > (uint64_t)(size - offset))
			return error_set(err, ERR_BAD_ARCHIVE, "its content runs past its size");
		if (lseek(fd, offset, SEEK_SET) < 0 || !file_write_all(fd, block, length))
			return error_set(err, ERR_IO, "cannot write it: %m");
	}
	if (outcome != ARCHIVE_EOF)
		return damaged(archive, err);
	/* A sparse file may end in a hole. */
	return ftruncate(fd, size) == 0 || error_set(err, ERR_IO, "cannot write it: %m");
}

static bool unpack_file(struct archive *archive, struct archive_entry *entry,
			const struct place *place, struct unpacking *unpacking, struct error *err)
{
	const struct timespec modified = { .tv_sec = archive_entry_mtime(entry) };
	int64_t size = archive_entry_size(entry);
	OWNED(fd) int fd = -1;

	if (size < 0 || size > IMAGE_MAX_BYTES - unpacking->bytes)
		return error_set(err, ERR_TOO_LARGE, "the files come to more than %s",
				 units_format_size(IMAGE_MAX_BYTES).text);
	unpacking->bytes += size;
	if (!place_file(place, archive_entry_perm(entry), &fd, err) ||
	    !copy_content(archive, fd, size, err))
		return false;
	/* Python ignores its compiled files unless their sources keep these times. */
	(void)futimens(fd, (const struct timespec[]){ modified, modified });
	return close(MOVE(fd, -1)) == 0 || error_set(err, ERR_IO, "cannot write it: %m");
}

static uint32_t to_id(int64_t id)
{
	return id < 0 || id > IMAGE_MAX_ID ? OVERFLOW_ID : (uint32_t)id;
}

static bool unpack_hard_link(const struct place *place, const char *target, struct outline *outline,
			     struct error *err)
{
	OWNED(entry_place) struct place original = PLACE_NONE;

	if (!place_open(&original, target, err))
		return error_wrap(err, "its hard link to '%.200s'", target);

	const struct outline_entry *like =
		outline_find(outline, &original.parts, original.parts.count);

	if (!like)
		return error_set(err, ERR_BAD_ARCHIVE,
				 "it is a hard link to '%.200s', which is no earlier file", target);
	return place_hard_link(place, &original, err) && outline_note(outline, place, like, err);
}

static bool make_entry(struct archive *archive, struct archive_entry *entry,
		       const struct place *place, struct unpacking *unpacking, struct error *err)
{
	struct outline_entry like = { .uid = to_id(archive_entry_uid(entry)),
				      .gid = to_id(archive_entry_gid(entry)),
				      .mode = archive_entry_perm(entry) & 07777 };
	const char *target = archive_entry_symlink(entry);
	bool made;

	switch (archive_entry_filetype(entry)) {
	case AE_IFDIR:
		made = place_folder(place, like.mode, err);
		break;
	case AE_IFREG:
		made = unpack_file(archive, entry, place, unpacking, err);
		break;
	case AE_IFLNK:
		like.mode = 0777;
		like.link = (char *)(target && target[0] ? target : ".");
		made = place_symlink(place, like.link, err);
		break;
	default:
		unpacking->skipped++;
		if (unpacking->outline.layer)
			outline_remove(&unpacking->outline, place);
		return outline_note_way(&unpacking->outline, place, err);
	}
	return made && outline_note(&unpacking->outline, place, &like, err);
}

static bool obey_whiteout(struct outline *outline, struct place *place, struct error *err)
{
	const char *hidden = place->name + strlen(WHITEOUT);
	const struct outline_entry *folder =
		outline_find(outline, &place->parts, place->parts.count - 1);

	if (!hidden[0] || string_is(hidden, ".") || string_is(hidden, ".."))
		return error_set(err, ERR_BAD_ARCHIVE, "it is a whiteout that names no entry");
	/* Some tools hide the contents of a folder that they have just replaced with a link. */
	if (!folder || !folder->children)
		return true;
	if (!place_descend(place, err))
		return false;
	outline_hide(outline, place, string_is(place->name, OPAQUE) ? NULL : hidden);
	return true;
}

static bool unpack_entry(struct archive *archive, struct archive_entry *entry, const char *path,
			 struct unpacking *unpacking, struct error *err)
{
	struct outline *outline = &unpacking->outline;
	const char *hard_link = archive_entry_hardlink(entry);
	OWNED(entry_place) struct place place = PLACE_NONE;

	if (!place_parse(&place, path, err))
		return false;
	for (size_t i = 0; outline->layer && i < place.parts.count; i++) {
		if (!string_starts(place.parts.items[i], WHITEOUT))
			continue;
		if (i + 1 < place.parts.count)
			return error_set(err, ERR_BAD_ARCHIVE, "the path goes through a whiteout");
		return obey_whiteout(outline, &place, err);
	}
	if (!place_descend(&place, err))
		return false;

	const struct outline_entry *earlier =
		outline_find(outline, &place.parts, place.parts.count);

	/* Unlike tar, a layer may put something else where a full folder was. */
	if (outline->layer && earlier && earlier->children &&
	    (hard_link || archive_entry_filetype(entry) != AE_IFDIR))
		outline_remove(outline, &place);
	return hard_link ? unpack_hard_link(&place, hard_link, outline, err)
			 : make_entry(archive, entry, &place, unpacking, err);
}

static bool unpack_entries(struct archive *archive, struct unpacking *unpacking, struct error *err)
{
	struct archive_entry *entry;
	int outcome;

	while ((outcome = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF) {
		/* A name that is not ASCII gives a warning in the C locale, and keeps its bytes. */
		bool sound = outcome == ARCHIVE_OK || outcome == ARCHIVE_WARN;
		const char *path = sound ? archive_entry_pathname(entry) : NULL;

		if (!path)
			return damaged(archive, err);
		if (++unpacking->entries > IMAGE_MAX_ENTRIES)
			return error_set(err, ERR_TOO_LARGE, "more than %d entries",
					 IMAGE_MAX_ENTRIES);
		if (!unpack_entry(archive, entry, path, unpacking, err))
			return error_wrap(err, "entry '%.200s'", path);
	}
	return true;
}

bool tar_unpack_root(struct unpacking *unpacking, int fd, struct error *err)
{
	static char padding[BLOCK_BYTES];
	OWNED(archive) struct archive *archive = new_reader(true);

	(void)archive_read_support_format_tar(archive);
	if (archive_read_open_fd(archive, fd, BLOCK_BYTES) != ARCHIVE_OK)
		return damaged(archive, err);
	if (!unpack_entries(archive, unpacking, err))
		return false;
	/* libarchive is content with an archive that stops between two entries. */
	if (archive_filter_bytes(archive, 0) == archive_read_header_position(archive))
		return error_set(err, ERR_BAD_ARCHIVE, "it is empty, or was cut short");
	/* The writer of a pipe would fail if its last block were left unread. */
	for (int i = 0; i < PADDING_MAX_BLOCKS && read(fd, padding, BLOCK_BYTES) > 0; i++)
		continue;
	return true;
}

/* A layer's bytes, on their way from the reader that decompresses to the one that reads tar. */
struct layer_stream {
	struct archive *source;
	struct sha256_ctx content;
	int64_t *total;
	bool ended;
};

static la_ssize_t pass_block(struct archive *archive, void *context, const void **block)
{
	static uint8_t bytes[BLOCK_BYTES];
	struct layer_stream *stream = context;
	la_ssize_t got = stream->ended ? 0 : archive_read_data(stream->source, bytes, BLOCK_BYTES);

	if (got < 0) {
		archive_copy_error(archive, stream->source);
		return -1;
	}
	*stream->total += got;
	if (*stream->total > LAYERS_MAX_BYTES) {
		archive_set_error(archive, EFBIG, "the layers come to more than %s",
				  units_format_size(IMAGE_MAX_BYTES).text);
		return -1;
	}
	sha256_update(&stream->content, (size_t)got, bytes);
	stream->ended = got == 0;
	*block = bytes;
	return got;
}

/* What follows the last entry counts in the layer's digest. */
static bool read_padding(struct archive *archive, struct layer_stream *stream, struct error *err)
{
	const void *block;

	for (int i = 0; i < PADDING_MAX_BLOCKS && !stream->ended; i++)
		if (pass_block(archive, stream, &block) < 0)
			return damaged(archive, err);
	return stream->ended || error_set(err, ERR_BAD_ARCHIVE, "it goes on long after its end");
}

bool tar_unpack_layer(struct unpacking *unpacking, int fd, struct hash *content, struct error *err)
{
	OWNED(archive) struct archive *source = new_reader(true);
	struct layer_stream stream = { .source = source, .total = &unpacking->layer_bytes };
	OWNED(archive) struct archive *archive = new_reader(false);
	struct archive_entry *whole;

	unpacking->outline.layer++;
	sha256_init(&stream.content);
	(void)archive_read_support_format_raw(source);
	(void)archive_read_support_format_empty(source);
	(void)archive_read_support_format_tar(archive);
	(void)archive_read_support_format_empty(archive);
	if (archive_read_open_fd(source, fd, BLOCK_BYTES) != ARCHIVE_OK)
		return damaged(source, err);

	int outcome = archive_read_next_header(source, &whole);

	stream.ended = outcome == ARCHIVE_EOF;
	if (outcome != ARCHIVE_OK && !stream.ended)
		return damaged(source, err);
	if (archive_read_open(archive, &stream, NULL, pass_block, NULL) != ARCHIVE_OK)
		return damaged(archive, err);
	if (!unpack_entries(archive, unpacking, err) || !read_padding(archive, &stream, err))
		return false;
	*content = hash_finish(&stream.content);
	return true;
}
