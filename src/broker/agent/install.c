#include "broker/agent/install.h"

#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "broker/agent/installed.h"
#include "broker/agent/registry.h"
#include "cage/image/image.h"

/* The name is fixed, so that the next attempt clears what a killed one left. */
#define STAGING ".partial"

static bool take_turn(int dir, const struct install *install, const char *words)
{
	/* Some network file systems cannot lock a folder, and there we do without. */
	if (flock(dir, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
		return true;
	install->on_step(words);
	return TEMP_FAILURE_RETRY(flock(dir, LOCK_EX)) == 0;
}

/* The manifest goes first and comes last, so it never describes other files. */
static bool move_into_place(int dir, const struct install *install, const json_t *manifest,
			    struct error *err)
{
	OWNED(fd) int old = openat(dir, INSTALLED_FILES, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	OWNED(buffer) struct buffer text = { 0 };

	json_add_indented(&text, manifest);
	buffer_add_char(&text, '\n');
	if ((old >= 0 && !take_turn(old, install, "Waiting for the runs that use it")) ||
	    (unlinkat(dir, INSTALLED_MANIFEST, 0) < 0 && errno != ENOENT) ||
	    (renameat(dir, INSTALLED_FILES, dir, STAGING "/old") < 0 && errno != ENOENT) ||
	    renameat(dir, STAGING "/" INSTALLED_FILES, dir, INSTALLED_FILES) < 0)
		return error_set(err, ERR_IO, "cannot put its files in place: %m");
	return file_replace(dir, INSTALLED_MANIFEST, 0644, text.data, text.length, err);
}

static bool stage(const struct preset *preset, const struct install *install, const char *files,
		  json_t *manifest, struct error *err)
{
	OWNED(json) json_t *runtime = NULL;
	OWNED(str)
	char *words =
		string_format("Fetching %s %s with %s", json_get_text(preset->package, "name"),
			      json_get_text(preset->package, "version"),
			      json_get_text(preset->package, "registry"));
	struct hash digest;

	install->on_step(words);
	if (!file_make_folders(AT_FDCWD, files, 0755, err) ||
	    !registry_fetch(preset, files, &runtime, err))
		return false;
	install->on_step("Hashing its files");
	if (!image_digest(files, &digest, err))
		return false;
	(void)json_object_del(runtime, "host");
	json_put(manifest, "package", json_incref(preset->package));
	json_put(manifest, "runtime", json_incref(runtime));
	json_set_text(manifest, "digest", hash_to_hex(digest).text);
	return true;
}

bool install_agent(const struct preset *preset, const struct install *install, struct error *err)
{
	OWNED(str) char *folder = installed_folder(preset);
	OWNED(str) char *files = path_join(folder, STAGING "/" INSTALLED_FILES);
	OWNED(json) json_t *present = NULL, *manifest = json_object();
	struct error ignored;

	if (!file_make_folders(AT_FDCWD, folder, 0755, err))
		return false;

	OWNED(fd) int dir = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0 || !take_turn(dir, install, "Waiting for another installation of it"))
		return error_set(err, ERR_IO, "cannot open %s: %m", folder);
	if (!install->replace && installed_read(preset, &present, &ignored))
		return true;
	file_remove_all(dir, STAGING);

	/* A jail that root starts has another user, who must be able to read it all. */
	mode_t mask = umask(022);
	bool ok = stage(preset, install, files, manifest, err) &&
		  move_into_place(dir, install, manifest, err);

	if (ok)
		installed_vouch(folder, json_get_text(manifest, "digest"));
	(void)umask(mask);
	file_remove_all(dir, STAGING);
	return ok || error_wrap(err, "%s", preset->name);
}
