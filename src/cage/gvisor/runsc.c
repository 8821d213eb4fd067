#include "cage/gvisor/runsc.h"

#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "cage/codes.h"

#define VERSION_DIGITS 8
#define MAX_TEXT_BYTES 4096
#define HOW_TO_GET                                                            \
	"install it with 'apt install runsc' (on Debian 12: 'apt install -t " \
	"bookworm-backports runsc'), or name one in " RUNSC_VARIABLE          \
	"; see docs/reference/gvisor.md"

/* Not PATH, which may hold the current folder: this program is a part of the boundary. */
static const char *const usual_paths[] = { "/usr/local/bin/runsc", "/usr/bin/runsc" };

void drop_runsc(struct runsc *runsc)
{
	free(runsc->path);
}

/* Debian says "0.0~20240729.0", and gVisor "release-20240729.0". 0 if there is no date. */
static unsigned date_in(const char *text)
{
	for (size_t digits; *text && *text != '\n'; text += digits ?: 1)
		if ((digits = strspn(text, "0123456789")) == VERSION_DIGITS)
			return (unsigned)strtoul(text, NULL, 10);
	return 0;
}

static unsigned ask_version(const char *path)
{
	const struct spawn spawn = { .argv = (const char *const[]){ path, "--version", NULL } };
	OWNED(buffer) struct buffer said = { 0 };
	struct error ignored;
	int status;

	if (!spawn_capture(&spawn, MAX_TEXT_BYTES, &said, &status, &ignored) || status != 0 ||
	    !string_starts(buffer_text(&said), "runsc version "))
		return 0;
	return date_in(said.data);
}

/* Asking takes a tenth of a launch, so the answer is kept for as long as the file is the same. */
static unsigned version_of(const char *path, const struct stat *file)
{
	OWNED(str) char *folder = paths_cache("");
	OWNED(str) char *note = paths_cache("runsc-version");
	OWNED(str)
	char *identity = string_format("%ju %ju %jd.%09ld\n", (uintmax_t)file->st_dev,
				       (uintmax_t)file->st_ino, (intmax_t)file->st_ctim.tv_sec,
				       file->st_ctim.tv_nsec);
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;

	if (file_read(AT_FDCWD, note, MAX_TEXT_BYTES, &text, &ignored) &&
	    string_starts(buffer_text(&text), identity))
		return date_in(text.data + strlen(identity));

	unsigned version = ask_version(path);

	buffer_truncate(&text, 0);
	buffer_printf(&text, "%s%u\n", identity, version);
	if (version > 0 && file_make_folders(AT_FDCWD, folder, 0700, &ignored) &&
	    !file_replace(AT_FDCWD, note, 0600, text.data, text.length, &ignored))
		return version; /* then the next launch asks again */
	return version;
}

static const char *usual_path(void)
{
	for (size_t i = 0; i < COUNT_OF(usual_paths); i++)
		if (file_exists(AT_FDCWD, usual_paths[i]))
			return usual_paths[i];
	return NULL;
}

bool runsc_find(struct runsc *runsc, struct error *err)
{
	const char *named = getenv(RUNSC_VARIABLE);
	const char *path = named && *named ? named : usual_path();
	struct stat file;

	if (!path)
		return error_set(err, ERR_JAIL_SETUP_FAILED,
				 "the boundary gvisor needs runsc, and there is none; " HOW_TO_GET);
	if (stat(path, &file) < 0)
		return error_set(err, ERR_JAIL_SETUP_FAILED,
				 "the boundary gvisor needs runsc: %.200s: %m; " HOW_TO_GET, path);
	runsc->path = path_resolve(path);
	runsc->version = version_of(runsc->path, &file);
	if (runsc->version == 0)
		return error_set(err, ERR_JAIL_SETUP_FAILED,
				 "%.200s does not tell a version of runsc; " HOW_TO_GET, path);
	if (runsc->version < RUNSC_OLDEST_VERSION)
		return error_set(err, ERR_JAIL_SETUP_FAILED,
				 "%.200s is of %u, and %u or later is needed; " HOW_TO_GET, path,
				 runsc->version, RUNSC_OLDEST_VERSION);
	return true;
}
