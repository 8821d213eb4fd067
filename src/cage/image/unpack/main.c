/*
 * agent-cage-unpack: unpacks the tar archive on standard input into the current folder, and prints
 * {"entries", "bytes", "skipped"} or {"code", "message"}.
 *
 * Runs in:  a process of its own, the only one that loads libarchive. libarchive only reads; the
 *           writing is in place.c. Landlock keeps a fault in either from changing other files.
 * Hostile:  the whole archive.
 * Promises: only folders, plain files and links are made, all ours, with no extended attribute.
 */
#include <archive.h>
#include <archive_entry.h>
#include <linux/landlock.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/json.h"
#include "base/units.h"
#include "cage/image/codes.h"
#include "cage/image/layout.h"
#include "cage/image/unpack/place.h"

#define BLOCK_BYTES (64 * KIB)
#define PADDING_MAX_BLOCKS 256

/* Spelled out, because the headers may be older than ABI 2. */
#define RIGHTS_OF_ABI_2 ((1U << 14) - 1)
#define RIGHT_TO_TRUNCATE (1U << 14)

struct totals {
	int64_t entries, bytes, skipped;
};

/* A second line of defence, so a kernel without Landlock is no reason to stop. */
static void confine_writes(void)
{
	const uint64_t never = LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_MAKE_CHAR |
			       LANDLOCK_ACCESS_FS_MAKE_BLOCK;
	const uint64_t reading = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
	long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
	uint64_t handled = (RIGHTS_OF_ABI_2 | (abi >= 3 ? RIGHT_TO_TRUNCATE : 0)) & ~reading;
	OWNED(fd)
	int rules = (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	OWNED(fd) int here = open(".", O_PATH | O_CLOEXEC);
	struct landlock_path_beneath_attr rule = { handled & ~never, here };

	if (syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0 &&
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
		(void)syscall(SYS_landlock_restrict_self, rules, 0);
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
			const struct place *place, struct totals *totals, struct error *err)
{
	const struct timespec modified = { .tv_sec = archive_entry_mtime(entry) };
	int64_t size = archive_entry_size(entry);
	OWNED(fd) int fd = -1;

	if (size < 0 || size > IMAGE_MAX_BYTES - totals->bytes)
		return error_set(err, ERR_TOO_LARGE, "the files come to more than %s",
				 units_format_size(IMAGE_MAX_BYTES).text);
	totals->bytes += size;
	if (!place_file(place, archive_entry_perm(entry), &fd, err) ||
	    !copy_content(archive, fd, size, err))
		return false;
	/* Python ignores its compiled files unless their sources keep these times. */
	(void)futimens(fd, (const struct timespec[]){ modified, modified });
	return close(MOVE(fd, -1)) == 0 || error_set(err, ERR_IO, "cannot write it: %m");
}

static bool unpack_entry(struct archive *archive, struct archive_entry *entry, const char *path,
			 struct totals *totals, struct error *err)
{
	const char *hard_link = archive_entry_hardlink(entry);
	const char *target = archive_entry_symlink(entry);
	OWNED(entry_place) struct place place = PLACE_NONE;

	if (!place_open(&place, path, err))
		return false;
	if (hard_link)
		return place_hard_link(&place, hard_link, err);
	switch (archive_entry_filetype(entry)) {
	case AE_IFDIR:
		return place_folder(&place, archive_entry_perm(entry), err);
	case AE_IFREG:
		return unpack_file(archive, entry, &place, totals, err);
	case AE_IFLNK:
		return place_symlink(&place, target ? target : "", err);
	default:
		totals->skipped++;
		return true;
	}
}

static bool finish(struct archive *archive, struct error *err)
{
	static char padding[BLOCK_BYTES];

	/* libarchive is content with an archive that stops between two entries. */
	if (archive_filter_bytes(archive, 0) == archive_read_header_position(archive))
		return error_set(err, ERR_BAD_ARCHIVE, "it is empty, or was cut short");
	/* The writer of a pipe would fail if its last block were left unread. */
	for (int i = 0; i < PADDING_MAX_BLOCKS && read(STDIN_FILENO, padding, BLOCK_BYTES) > 0; i++)
		continue;
	return true;
}

static bool unpack(struct archive *archive, struct totals *totals, struct error *err)
{
	struct archive_entry *entry;
	int outcome;

	if (archive_read_open_fd(archive, STDIN_FILENO, BLOCK_BYTES) != ARCHIVE_OK)
		return damaged(archive, err);
	while ((outcome = archive_read_next_header(archive, &entry)) != ARCHIVE_EOF) {
		/* A name that is not ASCII gives a warning in the C locale, and keeps its bytes. */
		bool sound = outcome == ARCHIVE_OK || outcome == ARCHIVE_WARN;
		const char *path = sound ? archive_entry_pathname(entry) : NULL;

		if (!path)
			return damaged(archive, err);
		if (++totals->entries > IMAGE_MAX_ENTRIES)
			return error_set(err, ERR_TOO_LARGE, "more than %d entries",
					 IMAGE_MAX_ENTRIES);
		if (!unpack_entry(archive, entry, path, totals, err))
			return error_wrap(err, "entry '%.200s'", path);
	}
	return finish(archive, err);
}

int main(void)
{
	static int (*const abilities[])(struct archive *) = {
		archive_read_support_format_tar,   archive_read_support_filter_gzip,
		archive_read_support_filter_xz,	   archive_read_support_filter_zstd,
		archive_read_support_filter_bzip2,
	};
	OWNED(json) json_t *answer = json_object();
	struct archive *archive = archive_read_new();
	struct totals totals = { 0 };
	struct error err = { 0 };

	if (!archive)
		abort();
	(void)umask(0);
	confine_writes();
	for (size_t i = 0; i < COUNT_OF(abilities); i++)
		(void)abilities[i](archive);
	if (unpack(archive, &totals, &err)) {
		json_set_integer(answer, "entries", totals.entries);
		json_set_integer(answer, "bytes", totals.bytes);
		json_set_integer(answer, "skipped", totals.skipped);
	} else {
		json_set_text(answer, "code", err.code);
		json_set_text(answer, "message", err.message);
	}
	(void)archive_read_free(archive);
	return json_dumpf(answer, stdout, JSON_COMPACT) == 0 ? err.status : ERR_IO.status;
}
