/* An image's archive: the unpacker's own code, and then what reads the new root. */
#include <archive.h>
#include <archive_entry.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

#include "cage/image/codes.h"
#include "cage/image/config.h"
#include "cage/image/inventory.h"
#include "cage/image/owners.h"
#include "cage/image/standin.h"
#include "fuzz.h"

int unpack_main(int argc, char **argv);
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
	archive_entry_set_uid(entry, strlen(mode) > 4);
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

struct attempt {
	const struct image_choice *choice; /* NULL for a whole root */
	int owners;
	json_t *answer;
	bool accepted;
};

/* In a thread, since Landlock holds one for good. A fault must not reach this machine's files. */
static void *unpack_confined(void *context)
{
	struct attempt *attempt = context;
	struct error err = { 0 };

	confine_writes();
	REQUIRE(mkdir("../outside", 0700) < 0 && errno == EACCES);
	attempt->accepted = unpack(attempt->choice, attempt->owners, attempt->answer, &err);
	REQUIRE(!error_is(&err, ERR_IO));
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

/* Each entry that has an owner is there, and is a link if it is said to be. */
static void check_owners(void)
{
	OWNED(image_owners) struct image_owners owners = { 0 };
	OWNED(fd) int root = open("rootfs", O_PATH | O_CLOEXEC);
	struct stat status;
	struct error err;

	REQUIRE(image_read_owners(".", &owners, &err));
	for (size_t i = 0; i < owners.count; i++) {
		REQUIRE(fstatat(root, owners.items[i].path + 1, &status, AT_SYMLINK_NOFOLLOW) == 0);
		REQUIRE(S_ISLNK(status.st_mode) == (owners.items[i].link != NULL));
	}
}

/* Whatever was unpacked can be packed again, as the base of a Dockerfile. */
static void check_packing(void)
{
	OWNED(fd) int tar = open("packed", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct error err;

	REQUIRE(pack_image(".", tar, &err));
}

/* Unpacks standard input into rootfs/. */
static bool unpack_and_check(const struct image_choice *choice)
{
	OWNED(json) json_t *manifest = json_pack("{s:{s:[s]}}", "spec", "packages", "a");
	OWNED(json) json_t *answer = json_object();
	OWNED(fd) int owners = open("owners", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct attempt attempt = { choice, owners, answer, false };
	pthread_t thread;
	struct error err;

	REQUIRE(file_make_folders(AT_FDCWD, "rootfs", 0755, &err) && chdir("rootfs") == 0);
	REQUIRE(pthread_create(&thread, NULL, unpack_confined, &attempt) == 0);
	REQUIRE(pthread_join(thread, NULL) == 0 && chdir("..") == 0);
	REQUIRE(nftw("rootfs", check_entry, 16, FTW_PHYS) == 0 || errno == ENAMETOOLONG);
	if (!attempt.accepted)
		return false;
	check_owners();
	check_packing();
	REQUIRE(image_check_config(json_object_get(answer, "config"), &err));
	fuzz_require_recordable(answer);
	if (inventory_take("rootfs", manifest, &err))
		fuzz_require_recordable(manifest);
	return true;
}

bool fuzz_image(const char *bytes, size_t size)
{
	OWNED(buffer) struct buffer tar = { 0 };

	make_tar(bytes, size, &tar);
	fuzz_write("rootfs/usr/lib/os-release", "", 0);

	OWNED(fd) int was = fuzz_redirect(STDIN_FILENO, buffer_text(&tar), tar.length);
	bool accepted = unpack_and_check(NULL);

	fuzz_restore(STDIN_FILENO, was, NULL);
	return accepted;
}

enum { PARTS_MAX = 10 };

struct part {
	struct hash_hex hex;
	size_t size;
};

/* @N stands for the digits of part N's digest, and #N for its size, which no fuzzer would find. */
static void fill_in(const char *text, const struct part *parts, size_t count, struct buffer *out)
{
	for (; *text; text++) {
		size_t index = (size_t)(text[1] - '0');

		if ((*text != '@' && *text != '#') || index >= count)
			buffer_add_char(out, *text);
		else if (*text++ == '@')
			buffer_add_text(out, parts[index].hex.text);
		else
			buffer_printf(out, "%zu", parts[index].size);
	}
}

/* Parts, each a layer or JSON, end at "%". The last is the index, or if a list Docker's manifest.
 */
static void write_layout(char *text)
{
	struct part parts[PARTS_MAX];
	size_t count = 0;

	for (char *piece; count < PARTS_MAX && (piece = strsep(&text, "%")); count++) {
		OWNED(buffer) struct buffer blob = { 0 };

		piece += strspn(piece, "\n");
		if (*piece == '{' || *piece == '[')
			fill_in(piece, parts, count, &blob);
		else
			make_tar(piece, strlen(piece), &blob);
		parts[count].hex = hash_to_hex(hash_bytes(buffer_text(&blob), blob.length));
		parts[count].size = blob.length;

		OWNED(str) char *path = path_join("layout/blobs/sha256", parts[count].hex.text);
		const char *top = *piece == '[' ? "layout/manifest.json" : "layout/index.json";

		if (!text || !file_exists(AT_FDCWD, path))
			fuzz_write(text ? path : top, buffer_text(&blob), blob.length);
	}
}

bool fuzz_layers(const char *bytes, size_t size)
{
	OWNED(str) char *text = string_copy_bytes(bytes, size);

	write_layout(text);

	OWNED(fd) int was = fuzz_redirect(STDIN_FILENO, "", 0);
	OWNED(fd) int layout = open("layout", O_RDONLY | O_CLOEXEC);

	REQUIRE(dup2(layout, STDIN_FILENO) == STDIN_FILENO);

	bool accepted = unpack_and_check(&(struct image_choice){ .platform = "linux/amd64" });

	fuzz_restore(STDIN_FILENO, was, NULL);
	return accepted;
}

bool fuzz_owners(const char *bytes, size_t size)
{
	OWNED(image_owners) struct image_owners owners = { 0 };
	struct error err;

	fuzz_write("rootfs/usr/file", "", 0);
	fuzz_write("owners", bytes, size);
	if (!image_read_owners(".", &owners, &err))
		return false;
	for (size_t i = 0; i < owners.count; i++)
		REQUIRE(owners.items[i].path[0] == '/' && !strstr(owners.items[i].path, "/../") &&
			owners.items[i].mode <= 07777);
	return true;
}

static size_t count_lines(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

bool fuzz_dockerfile(const char *bytes, size_t size)
{
	OWNED(str) char *text = string_copy_bytes(bytes, size);
	OWNED(buffer) struct buffer rewritten = { 0 };
	OWNED(names) struct names replaced = { 0 };

	standin_rewrite(text, "base", &rewritten, &replaced);
	REQUIRE(count_lines(buffer_text(&rewritten)) == count_lines(text));
	REQUIRE(replaced.count || string_is(buffer_text(&rewritten), text));
	return replaced.count > 0;
}
