/*
 * agent-cage-unzip: streams the header and then the samples of an Inspect .eval archive.
 *
 * Runs in:  a process of its own, so that only it loads libarchive. The archive is standard input.
 * Hostile:  the archive.
 * Promises: it opens and creates no file, and holds one member, or one chunked sample, at a time.
 */
#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <limits.h>
#include <locale.h>
#include <regex.h>
#include <string.h>

#include "base/file.h"
#include "study/traces/codes.h"
#include "study/traces/source.h"
#include "study/traces/unzip/protocol.h"

#define MEMBERS_MAX 1000000
#define TOTAL_SIZE_MAX (16ULL << 30)
#define BLOCK_SIZE (64 * KIB)
#define REDUCTIONS "reductions.json"

/* A member of a chunked sample: its folder, and a name that has a group of its own if we read it.
 */
#define CHUNK_NAME                                                                            \
	"^(samples/.*_epoch_[0-9]+/)((sample|metadata|(messages|attachments)/[0-9]+)\\.json|" \
	"skeleton\\.json|(events|calls)/[a-z0-9]+\\.json)$"
enum { MATCH_FOLDER = 1, MATCH_READ = 3, MATCH_COUNT };

/* A Zip64 archive closes with its end record, that record's locator, and the plain end record. */
#define ZIP64_TAIL_SIZE (56 + 20 + 22)
#define ZIP64_MEMBERS_AT 32

/* Inspect appends a member again to replace it, so only the last of each name counts. */
struct reader {
	json_t *last;			     /* name to its place in the archive */
	uint64_t declared_bytes, sent_bytes; /* both, since a declared size may be false */
	struct buffer member;		     /* read, and not yet sent */
	char *folder;			     /* of the chunked sample in `member`, or NULL */
	regex_t chunk_name;
	bool has_reductions; /* of a size that can be sent */
};

static void drop_archive(struct archive **archive)
{
	(void)archive_read_free(*archive);
}

static bool damaged(struct archive *archive, struct error *err)
{
	const char *why = archive_error_string(archive);

	return error_set(err, ERR_BAD_TRACE, "cannot read the archive: %s",
			 why ? why : "it is damaged or cut short");
}

static bool add_to_total(uint64_t *total, uint64_t bytes, struct error *err)
{
	if (bytes > TOTAL_SIZE_MAX - *total)
		return error_set(err, ERR_TOO_LARGE, "the archive unpacks to more than %s",
				 units_format_size(TOTAL_SIZE_MAX).text);
	*total += bytes;
	return true;
}

static bool too_many_members(struct error *err)
{
	return error_set(err, ERR_TOO_LARGE, "the archive has %d members or more", MEMBERS_MAX);
}

/* Or 0 if the usual place has no count. libarchive gives none, and takes seconds over a million. */
static uint64_t declared_members(void)
{
	unsigned char tail[ZIP64_TAIL_SIZE];
	uint64_t count;

	if (lseek(STDIN_FILENO, -ZIP64_TAIL_SIZE, SEEK_END) < 0 ||
	    read(STDIN_FILENO, tail, sizeof(tail)) != sizeof(tail) ||
	    memcmp(tail, "PK\6\6", 4) != 0)
		return 0;
	memcpy(&count, tail + ZIP64_MEMBERS_AT, sizeof(count));
	return le64toh(count);
}

static bool send_frame(enum unzip_kind kind, const void *bytes, size_t size)
{
	const struct unzip_frame frame = { kind, (uint32_t)size };

	return file_write_all(STDOUT_FILENO, &frame, sizeof(frame)) &&
	       file_write_all(STDOUT_FILENO, bytes, size);
}

static bool append_content(struct reader *reader, struct archive *archive, const char *name,
			   struct error *err)
{
	struct buffer *member = &reader->member;
	la_ssize_t got;

	while ((got = archive_read_data(archive, buffer_reserve(member, BLOCK_SIZE), BLOCK_SIZE)) >
	       0) {
		buffer_commit(member, (size_t)got);
		if (member->length > SOURCE_SIZE_MAX)
			return error_set(err, ERR_TOO_LARGE, "%.200s unpacks to more than %s", name,
					 units_format_size(SOURCE_SIZE_MAX).text);
	}
	return got == 0 || damaged(archive, err);
}

static bool send_member(struct reader *reader, struct error *err)
{
	OWNED(buffer) struct buffer member = MOVE(reader->member, (struct buffer){ 0 });

	if (member.length > SOURCE_SIZE_MAX)
		return error_set(err, ERR_TOO_LARGE, "a sample unpacks to more than %s",
				 units_format_size(SOURCE_SIZE_MAX).text);
	return add_to_total(&reader->sent_bytes, member.length, err) &&
	       (send_frame(UNZIP_MEMBER, buffer_text(&member), member.length) ||
		error_set(err, ERR_IO, "cannot write: %m"));
}

/* Sends the chunked sample that has been gathered, if there is one. */
static bool send_chunks(struct reader *reader, struct error *err)
{
	if (!reader->folder)
		return true;
	free(MOVE(reader->folder, NULL));
	buffer_add_text(&reader->member, "}]");
	return send_member(reader, err);
}

static bool take_member(struct reader *reader, struct archive *archive, const char *name,
			struct error *err)
{
	regmatch_t match[MATCH_COUNT];

	if (strlen(name) > PATH_MAX ||
	    regexec(&reader->chunk_name, name, MATCH_COUNT, match, 0) != 0)
		return send_chunks(reader, err) && append_content(reader, archive, name, err) &&
		       send_member(reader, err);
	if (match[MATCH_READ].rm_so < 0)
		return true;

	OWNED(str) char *folder = string_copy_bytes(name, (size_t)match[MATCH_FOLDER].rm_eo);

	if (!string_is(reader->folder, folder) && !send_chunks(reader, err))
		return false;
	buffer_printf(&reader->member,
		      "%s{\"name\":\"%s\",\"content\":", reader->folder ? "}," : "[",
		      name + strlen(folder));
	free(reader->folder);
	reader->folder = MOVE(folder, NULL);
	return append_content(reader, archive, reader->folder, err);
}

static bool is_wanted(const char *name, const char *wanted)
{
	return string_ends(wanted, "/") ? string_starts(name, wanted) && string_ends(name, ".json")
					: string_is(name, wanted);
}

/* Sends the member or the folder `wanted`, or with NULL only notes names and sizes. */
static bool pass_over(struct reader *reader, const char *wanted, struct error *err)
{
	OWNED(archive) struct archive *archive = archive_read_new();
	struct archive_entry *entry;

	if (!archive || lseek(STDIN_FILENO, 0, SEEK_SET) < 0)
		return error_set(err, ERR_IO, "cannot read the archive: %m");
	if (archive_read_support_format_zip_seekable(archive) != ARCHIVE_OK ||
	    archive_read_open_fd(archive, STDIN_FILENO, BLOCK_SIZE) != ARCHIVE_OK)
		return damaged(archive, err);
	for (int64_t place = 0; place < MEMBERS_MAX; place++) {
		int status = archive_read_next_header(archive, &entry);

		if (status == ARCHIVE_EOF)
			return send_chunks(reader, err);
		if (status < ARCHIVE_WARN)
			return damaged(archive, err);

		const char *name = archive_entry_pathname(entry);

		if (!name)
			return damaged(archive, err);
		if (!wanted) {
			json_set_integer(reader->last, name, place);
			if (string_is(name, REDUCTIONS))
				reader->has_reductions =
					(uint64_t)archive_entry_size(entry) <= SOURCE_SIZE_MAX;
			if (!add_to_total(&reader->declared_bytes,
					  (uint64_t)archive_entry_size(entry), err))
				return false;
		} else if (is_wanted(name, wanted) &&
			   json_get_integer(reader->last, name, place) == place &&
			   !take_member(reader, archive, name, err)) {
			return false;
		}
	}
	return too_many_members(err);
}

static bool send_log(struct reader *reader, struct error *err)
{
	if (declared_members() >= MEMBERS_MAX)
		return too_many_members(err);
	if (!pass_over(reader, NULL, err))
		return false;

	/* An evaluation that never ended has only the second. */
	const char *header = json_object_get(reader->last, "header.json") ? "header.json"
									  : "_journal/start.json";

	if (!json_object_get(reader->last, header))
		return error_set(err, ERR_BAD_TRACE, "not an Inspect log: it has no header.json");
	if (!pass_over(reader, header, err))
		return false;
	if (!reader->has_reductions)
		buffer_add_text(&reader->member, "null");
	return (reader->has_reductions ? pass_over(reader, REDUCTIONS, err)
				       : send_member(reader, err)) &&
	       pass_over(reader, "samples/", err);
}

int main(void)
{
	OWNED(json) json_t *last = json_object();
	struct reader reader = { .last = last };
	struct error err = { 0 };

	/* libarchive gives a UTF-8 name only if the locale can hold it. */
	(void)setlocale(LC_CTYPE, "C.UTF-8");
	if (regcomp(&reader.chunk_name, CHUNK_NAME, REG_EXTENDED) != 0)
		return 1;

	bool sent = send_log(&reader, &err);

	regfree(&reader.chunk_name);
	buffer_free(&reader.member);
	free(reader.folder);
	return sent ? !send_frame(UNZIP_END, "", 0) : !send_frame(UNZIP_FAILED, &err, sizeof(err));
}
