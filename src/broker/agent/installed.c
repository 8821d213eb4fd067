#include "broker/agent/installed.h"

#include <fts.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>

#include "base/hash.h"
#include "base/paths.h"
#include "cage/image/image.h"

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

static bool is_after(struct timespec one, struct timespec other)
{
	return one.tv_sec == other.tv_sec ? one.tv_nsec > other.tv_nsec : one.tv_sec > other.tv_sec;
}

static bool was_touched(char *files, struct timespec since)
{
	FTS *walk = fts_open((char *const[]){ files, NULL }, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
	bool touched = !walk;

	for (const FTSENT *entry; !touched && (entry = fts_read(walk));)
		touched = entry->fts_errno || is_after(entry->fts_statp->st_ctim, since);
	if (walk)
		(void)fts_close(walk);
	return touched;
}

/* Hashing takes seconds, so the manifest's own time says when the files last had their digest. */
static bool is_intact(char *files, const char *manifest_path, const char *expected)
{
	struct timespec times[2] = { { .tv_nsec = UTIME_OMIT } };
	struct stat manifest;
	struct error ignored;
	struct hash digest;

	if (stat(manifest_path, &manifest) == 0 && !was_touched(files, manifest.st_mtim))
		return true;
	(void)clock_gettime(CLOCK_REALTIME_COARSE, &times[1]);
	if (!image_digest(files, &digest, &ignored) ||
	    !string_is(hash_to_hex(digest).text, expected))
		return false;
	(void)utimensat(AT_FDCWD, manifest_path, times, 0);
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
	if (!is_intact(files, path, json_get_text(read, "digest")))
		return error_set(err, ERR_AGENT_NOT_INSTALLED,
				 "the files of %s have changed since it was installed; run: "
				 "agent-cage agent install %s",
				 preset->name, preset->asked);
	*manifest = MOVE(read, NULL);
	return true;
}
