/* An image's archive: the unpacker's own code, and then what reads the new root. */
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "cage/image/inventory.h"
#include "fuzz.h"

int unpack_main(void);
#define main unpack_main
#include "cage/image/unpack/main.c" // NOLINT(bugprone-suspicious-include)
#undef main

enum { TAR_BLOCK = 512, SUM_AT = 148, SUM_SIZE = 8, MAGIC_AT = 257 };

static void mend_checksums(struct buffer *tar)
{
	for (size_t at = 0; at + TAR_BLOCK <= tar->length; at += TAR_BLOCK) {
		char *block = tar->data + at;
		unsigned sum = 0;

		if (memcmp(block + MAGIC_AT, "ustar", strlen("ustar")) != 0)
			continue;
		memset(block + SUM_AT, ' ', SUM_SIZE);
		for (size_t i = 0; i < TAR_BLOCK; i++)
			sum += (unsigned char)block[i];
		(void)snprintf(block + SUM_AT, SUM_SIZE, "%06o", sum & 0777777);
	}
}

static la_ssize_t collect(struct archive *archive, void *tar, const void *bytes, size_t size)
{
	(void)archive;
	buffer_add(tar, bytes, size);
	return (la_ssize_t)size;
}

/* "KIND MODE PATH REST", where the rest is a link's target, or a file's text with | for newline. */
static void add_entry(struct archive *archive, char *line)
{
	const char *kind = strsep(&line, " "), *mode = strsep(&line, " ");
	const char *path = strsep(&line, " ");

	if (!line)
		return;

	struct archive_entry *entry = archive_entry_new();

	archive_entry_set_pathname(entry, path);
	archive_entry_set_perm(entry, (mode_t)strtoul(mode, NULL, 8));
	archive_entry_set_filetype(entry, *kind == 'd'	 ? AE_IFDIR
					  : *kind == 'l' ? AE_IFLNK
					  : *kind == 'p' ? AE_IFIFO
							 : AE_IFREG);
	if (*kind == 'l')
		archive_entry_set_symlink(entry, line);
	if (*kind == 'h')
		archive_entry_set_hardlink(entry, line);
	for (char *at = line; (at = strchr(at, '|'));)
		*at = '\n';
	archive_entry_set_size(entry, *kind == 'f' ? (la_int64_t)strlen(line) : 0);
	if (archive_write_header(archive, entry) >= ARCHIVE_WARN && *kind == 'f')
		(void)archive_write_data(archive, line, strlen(line));
	archive_entry_free(entry);
}

/* Few changes to a real archive are changes to a name, so text stands for a list of entries. */
static void make_tar(const char *bytes, size_t size, struct buffer *tar)
{
	if (memchr(bytes, '\0', size)) {
		buffer_add(tar, bytes, size);
		mend_checksums(tar);
		return;
	}

	OWNED(str) char *text = string_copy_bytes(bytes, size);
	struct archive *archive = archive_write_new();

	REQUIRE(archive_write_set_format_gnutar(archive) == ARCHIVE_OK);
	REQUIRE(archive_write_open(archive, tar, NULL, collect, NULL) == ARCHIVE_OK);
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		add_entry(archive, line);
	(void)archive_write_free(archive);
}

/* In a thread, since Landlock holds one for good. A fault must not reach this machine's files. */
static void *unpack_confined(void *accepted)
{
	struct archive *archive = archive_read_new();
	struct totals totals = { 0 };
	struct error err = { 0 };

	confine_writes();
	REQUIRE(mkdir("../outside", 0700) < 0 && errno == EACCES);
	REQUIRE(archive_read_support_format_tar(archive) == ARCHIVE_OK);
	*(bool *)accepted = unpack(archive, &totals, &err);
	REQUIRE(!error_is(&err, ERR_IO));
	(void)archive_read_free(archive);
	return NULL;
}

static void check_link(const char *path, int depth)
{
	char target[PATH_MAX + 1] = "";
	bool climbing = true;

	REQUIRE(readlink(path, target, PATH_MAX) > 0 && target[0] != '/');
	for (char *rest = target, *part; (part = strsep(&rest, "/"));) {
		REQUIRE(!string_is(part, "..") || (climbing && --depth > 0));
		climbing = string_is(part, "..");
	}
}

static int check_entry(const char *path, const struct stat *status, int flag, struct FTW *where)
{
	(void)flag;
	if (S_ISLNK(status->st_mode))
		check_link(path, where->level);
	else
		REQUIRE((S_ISDIR(status->st_mode) || S_ISREG(status->st_mode)) &&
			!(status->st_mode & 07022));
	return 0;
}

bool fuzz_image(const char *bytes, size_t size)
{
	OWNED(buffer) struct buffer tar = { 0 };
	OWNED(json) json_t *manifest = json_pack("{s:{s:[s]}}", "spec", "packages", "a");
	bool accepted = false;
	pthread_t thread;
	struct error err;

	make_tar(bytes, size, &tar);
	fuzz_write("root/usr/lib/os-release", "", 0);

	OWNED(fd) int was = fuzz_redirect(STDIN_FILENO, buffer_text(&tar), tar.length);

	REQUIRE(chdir("root") == 0);
	REQUIRE(pthread_create(&thread, NULL, unpack_confined, &accepted) == 0);
	REQUIRE(pthread_join(thread, NULL) == 0 && chdir("..") == 0);
	fuzz_restore(STDIN_FILENO, was, NULL);
	REQUIRE(nftw("root", check_entry, 16, FTW_PHYS) == 0 || errno == ENAMETOOLONG);
	if (accepted && inventory_take("root", manifest, &err))
		fuzz_require_recordable(manifest);
	return accepted;
}
