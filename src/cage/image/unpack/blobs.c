#include "cage/image/unpack/blobs.h"

#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "cage/image/codes.h"
#include "cage/image/layout.h"

#define ALGORITHM "sha256:"
#define HEX_DIGITS ((size_t)2 * SHA256_DIGEST_SIZE)
#define DOCUMENT_MAX_BYTES (4 * MIB)
#define DOCUMENTS_MAX_BYTES (16 * MIB)

const char *blobs_name(const json_t *blob)
{
	return json_string_value(blob) ?: json_get_text_or(blob, "digest", "a blob");
}

bool blobs_parse_digest(const json_t *text, struct hash *digest, struct error *err)
{
	const char *given = json_string_value(text) ?: "";

	if (string_starts(given, ALGORITHM) &&
	    text_parse_hex(given + strlen(ALGORITHM), json_string_length(text) - strlen(ALGORITHM),
			   digest->bytes, sizeof(digest->bytes)))
		return true;
	return error_set(err, ERR_BAD_ARCHIVE, "'%.150s' is not a SHA-256 digest", given);
}

/* Docker writes blobs/sha256/HEX or HEX.json, and crane sha256:HEX. */
static bool find_digest_in(const char *path, struct hash *digest)
{
	const char *name = path_name(path);

	if (string_starts(name, ALGORITHM))
		name += strlen(ALGORITHM);
	return strlen(name) >= HEX_DIGITS &&
	       (!name[HEX_DIGITS] || string_is(name + HEX_DIGITS, ".json")) &&
	       text_parse_hex(name, HEX_DIGITS, digest->bytes, sizeof(digest->bytes));
}

static int open_beneath(int folder, const char *path, uint64_t flags)
{
	return file_open_confined(folder, path, flags, RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
}

static bool open_plain(int folder, const char *path, int *fd, int64_t *size, struct error *err)
{
	/* Looked at first, since merely opening a device can do something. */
	OWNED(fd) int found = open_beneath(folder, path, O_PATH);
	struct stat status;

	if (found < 0 && errno == EXDEV)
		return error_set(err, ERR_BAD_ARCHIVE, "%.200s leads out of the archive", path);
	if (found < 0 || fstat(found, &status) < 0)
		return error_set(err, ERR_BAD_ARCHIVE, "%.200s: %m", path);
	if (!S_ISREG(status.st_mode))
		return error_set(err, ERR_BAD_ARCHIVE, "%.200s is not a plain file", path);
	*size = status.st_size;
	*fd = open_beneath(folder, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	return *fd >= 0 || error_set(err, ERR_BAD_ARCHIVE, "%.200s: %m", path);
}

static bool has_digest(int fd, int64_t size, struct hash digest)
{
	static uint8_t block[64 * KIB];
	struct sha256_ctx content;
	ssize_t got = 1;

	sha256_init(&content);
	for (off_t at = 0; at < size && got > 0; at += got)
		if ((got = pread(fd, block, sizeof(block), at)) > 0)
			sha256_update(&content, (size_t)got, block);
	return hash_equal(hash_finish(&content), digest);
}

static bool open_checked(struct blobs *blobs, const json_t *blob, int64_t max_bytes, int *fd,
			 struct error *err)
{
	bool is_path = json_is_string(blob);
	struct hash digest;
	int64_t size;

	if (!is_path && !blobs_parse_digest(json_object_get(blob, "digest"), &digest, err))
		return false;

	OWNED(str)
	char *path = is_path ? string_copy(json_string_value(blob))
			     : string_format("blobs/sha256/%s", hash_to_hex(digest).text);

	if (!open_plain(blobs->folder, path, fd, &size, err))
		return false;
	if (size > max_bytes)
		return error_set(err, ERR_TOO_LARGE, "%.200s is larger than %s", path,
				 units_format_size(max_bytes).text);
	blobs->bytes_read += size;
	if (blobs->bytes_read > IMAGE_MAX_BYTES)
		return error_set(err, ERR_TOO_LARGE, "the blobs come to more than %s",
				 units_format_size(IMAGE_MAX_BYTES).text);
	if (!is_path && json_get_integer(blob, "size", -1) != size)
		return error_set(err, ERR_BAD_ARCHIVE, "%s does not have the size given for it",
				 path);
	if ((!is_path || find_digest_in(path, &digest)) && !has_digest(*fd, size, digest))
		return error_set(err, ERR_BAD_ARCHIVE, "%.200s does not match its digest", path);
	return true;
}

bool blobs_open(struct blobs *blobs, const json_t *blob, int *fd, struct error *err)
{
	return open_checked(blobs, blob, IMAGE_MAX_BYTES, fd, err);
}

bool blobs_read_json(struct blobs *blobs, const json_t *blob, json_t **value, struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(fd) int fd = -1;
	struct error cause;

	if (!open_checked(blobs, blob, DOCUMENT_MAX_BYTES, &fd, err) ||
	    !file_read_fd(fd, blobs_name(blob), DOCUMENT_MAX_BYTES, &text, err))
		return false;
	blobs->document_bytes_read += text.length;
	if (blobs->document_bytes_read > DOCUMENTS_MAX_BYTES)
		return error_set(err, ERR_TOO_LARGE,
				 "the manifests and configs come to more than %s",
				 units_format_size(DOCUMENTS_MAX_BYTES).text);
	return json_parse_foreign(buffer_text(&text), text.length, value, &cause) ||
	       error_set(err, ERR_BAD_ARCHIVE, "%.200s: %.600s", blobs_name(blob), cause.message);
}
