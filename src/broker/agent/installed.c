#include "broker/agent/installed.h"

#include <fts.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/paths.h"
#include "cage/image/image.h"

#define STAMP "stamp"

char *installed_folder(const struct preset *preset)
{
	OWNED(str) char *text = json_dumps(preset->package, JSON_COMPACT | JSON_SORT_KEYS);
	OWNED(str)
	char *name = string_format("agents/%s-%s-%.8s",
				   path_name(json_get_text(preset->package, "name")),
				   json_get_text(preset->package, "version"),
				   hash_to_hex(hash_bytes(text, strlen(text))).text);

	return paths_cache(name);
}

DIR *installed_hold(const char *files)
{
	struct stat held, named;

	for (DIR *folder; (folder = opendir(files)); (void)closedir(folder)) {
		/* Some network file systems cannot lock a folder, and there we do without. */
		(void)TEMP_FAILURE_RETRY(flock(dirfd(folder), LOCK_SH));
		if (fstat(dirfd(folder), &held) < 0 ||
		    (stat(files, &named) == 0 && held.st_ino == named.st_ino))
			return folder;
	}
	return NULL;
}

static int by_name(const FTSENT **one, const FTSENT **other)
{
	return strcmp((*one)->fts_name, (*other)->fts_name);
}

/* Any change or copy of a file gives it another inode or ctime, which no program can set back. */
static bool take_stamp(const char *folder, const char *digest, struct hash_hex *stamp)
{
	OWNED(str) char *files = path_join(folder, INSTALLED_FILES);
	FTS *walk = fts_open((char *const[]){ files, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, by_name);
	struct sha256_ctx all;
	const FTSENT *entry;

	if (!walk)
		return false;
	sha256_init(&all);
	sha256_update(&all, strlen(digest), (const uint8_t *)digest);
	while ((entry = fts_read(walk)) && !entry->fts_errno) {
		const struct stat *status = entry->fts_statp;
		const uint64_t marks[] = { status->st_ino, (uint64_t)status->st_size,
					   (uint64_t)status->st_ctim.tv_sec,
					   (uint64_t)status->st_ctim.tv_nsec };

		sha256_update(&all, sizeof(marks), (const uint8_t *)marks);
	}

	bool is_whole = !entry;

	(void)fts_close(walk);
	*stamp = hash_to_hex(hash_finish(&all));
	return is_whole;
}

/* In a cache that we cannot write to, the files are hashed each time. */
static void keep_stamp(const char *folder, const struct hash_hex *stamp)
{
	OWNED(str) char *path = path_join(folder, STAMP);
	struct error ignored;

	if (!file_replace(AT_FDCWD, path, 0644, stamp->text, strlen(stamp->text), &ignored))
		return;
}

void installed_vouch(const char *folder, const char *digest)
{
	struct hash_hex stamp;

	if (take_stamp(folder, digest, &stamp))
		keep_stamp(folder, &stamp);
}

/* Hashing takes seconds, so we keep a stamp of the files as they were when they had the digest. */
static bool is_intact(const char *folder, const char *expected)
{
	OWNED(str) char *files = path_join(folder, INSTALLED_FILES);
	OWNED(str) char *path = path_join(folder, STAMP);
	OWNED(buffer) struct buffer kept = { 0 };
	struct hash_hex stamp;
	struct error ignored;
	struct hash digest;
	bool has_stamp = take_stamp(folder, expected, &stamp);

	if (has_stamp && file_read(AT_FDCWD, path, KIB, &kept, &ignored) &&
	    string_is(buffer_text(&kept), stamp.text))
		return true;
	if (!image_digest(files, &digest, &ignored) ||
	    !string_is(hash_to_hex(digest).text, expected))
		return false;
	if (has_stamp)
		keep_stamp(folder, &stamp);
	return true;
}

bool installed_read(const struct preset *preset, json_t **manifest, struct error *err)
{
	OWNED(str) char *folder = installed_folder(preset);
	OWNED(str) char *path = path_join(folder, INSTALLED_MANIFEST);
	OWNED(str) char *files = path_join(folder, INSTALLED_FILES);
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *read = NULL;

	if (!file_read(AT_FDCWD, path, MIB, &text, err) ||
	    !json_parse(buffer_text(&text), text.length, &read, err) ||
	    !json_get_text(read, "digest") || !file_is_folder(AT_FDCWD, files))
		return error_set(err, ERR_AGENT_NOT_INSTALLED,
				 "%s %s is not installed; run: agent-cage agent install %s",
				 preset->name, json_get_text(preset->package, "version"),
				 preset->asked);

	const char *program = json_get_text(json_object_get(read, "runtime"), "program");

	if (program && !file_exists(AT_FDCWD, program))
		return error_set(
			err, ERR_AGENT_NOT_INSTALLED,
			"%s was installed for %s, which is gone; run: agent-cage agent install %s",
			preset->name, program, preset->asked);
	if (!is_intact(folder, json_get_text(read, "digest")))
		return error_set(err, ERR_AGENT_NOT_INSTALLED,
				 "the files of %s have changed since it was installed; run: "
				 "agent-cage agent install %s",
				 preset->name, preset->asked);
	*manifest = MOVE(read, NULL);
	return true;
}
