#include "study/experiment/manifest.h"

#include <stdio.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/units.h"
#include "evidence/log/lines.h"
#include "evidence/log/lock.h"

#define MANIFEST_SIZE_LIMIT (64 * MIB)

char *manifest_path(const char *runs_dir, const char *name, const char *file)
{
	return string_format("%s/" EXPERIMENTS_FOLDER "/%s%s%s", runs_dir, name, file ? "/" : "",
			     file ? file : "");
}

bool manifest_read(const char *runs_dir, const char *name, json_t **manifest, struct error *err)
{
	OWNED(str) char *path = manifest_path(runs_dir, name, MANIFEST_FILE);
	OWNED(fd) int fd = lines_open_plain(AT_FDCWD, path);
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(json) json_t *value = NULL;

	*manifest = NULL;
	if (fd < 0)
		return errno == ENOENT || error_set(err, ERR_UNREADABLE, "%s: %m", path);
	if (!file_read_fd(fd, path, MANIFEST_SIZE_LIMIT, &text, err))
		return false;
	if (!json_parse(buffer_text(&text), text.length, &value, err))
		return error_wrap(err, "%s", path);
	if (json_get_integer(value, "format", 0) != 1 || !json_get_text(value, "digest") ||
	    !json_get_text(value, "seed") || !string_is(json_get_text(value, "name"), name))
		return error_set(err, ERR_UNREADABLE, "%s is not a manifest of format 1", path);
	*manifest = MOVE(value, NULL);
	return true;
}

static bool sync_file(const char *path)
{
	OWNED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && fsync(fd) == 0;
}

/* `place` is link or rename. With either it appears whole or not at all, on NFS too. */
static bool store(const char *runs_dir, const json_t *manifest,
		  int (*place)(const char *, const char *), struct error *err)
{
	OWNED(str) char *folder = manifest_path(runs_dir, json_get_text(manifest, "name"), NULL);
	OWNED(str) char *path = path_join(folder, MANIFEST_FILE);
	OWNED(buffer) struct buffer text = { 0 };
	struct hash unique;

	random_bytes(&unique, sizeof(unique));

	OWNED(str) char *draft = string_format("%s.%.16s", path, hash_to_hex(unique).text);

	json_add_indented(&text, manifest);
	buffer_add_char(&text, '\n');
	if (!file_make_folders(AT_FDCWD, folder, 0777, err) ||
	    !file_create(AT_FDCWD, draft, 0444, text.data, text.length, err))
		return false;

	/* It holds the seed, without which no run that outlives a power cut could be used. */
	bool ok = (sync_file(draft) && (place(draft, path) == 0 || errno == EEXIST) &&
		   sync_file(folder)) ||
		  error_set(err, ERR_IO, "cannot create %s: %m", path);

	(void)unlink(draft);
	return ok;
}

bool manifest_offer(const char *runs_dir, const json_t *manifest, struct error *err)
{
	return store(runs_dir, manifest, link, err);
}

size_t manifest_first_repeats(const json_t *manifest)
{
	return (size_t)json_get_integer(manifest, "firstRepeats",
					json_get_integer(manifest, "repeats", 0));
}

bool manifest_extend(const char *runs_dir, json_t *manifest, size_t repeats, size_t runs,
		     struct error *err)
{
	json_set_integer(manifest, "firstRepeats", (int64_t)manifest_first_repeats(manifest));
	json_set_integer(manifest, "repeats", (int64_t)repeats);
	json_set_integer(manifest, "runs", (int64_t)runs);
	return store(runs_dir, manifest, rename, err);
}

bool manifest_owns(const json_t *manifest, const struct trial *trial)
{
	return trial->standing != TRIAL_REPLAY &&
	       string_is(json_get_text(trial->experiment, "digest"),
			 json_get_text(manifest, "digest"));
}

bool manifest_disowns(const json_t *manifest, const struct trial *trial)
{
	return trial->standing != TRIAL_REPLAY && !manifest_owns(manifest, trial) &&
	       string_is(json_get_text(trial->experiment, "name"), json_get_text(manifest, "name"));
}

json_t *manifest_describe_progress(const struct sample *sample, const json_t *manifest)
{
	json_int_t finished = 0, errors = 0, running = 0, calls = 0;

	for (size_t i = 0; i < sample->count; i++) {
		const struct trial *trial = &sample->trials[i];

		if (!manifest_owns(manifest, trial))
			continue;
		finished += trial->finished && !trial->superseded;
		errors += trial->finished && !trial->superseded && trial->standing == TRIAL_ERROR;
		running += trial->standing == TRIAL_RUNNING;
		(void)__builtin_add_overflow(calls, trial->calls, &calls);
	}
	return json_pack("{s:O, s:I, s:I, s:I, s:I, s:I, s:O?, s:O?}", "name",
			 json_object_get(manifest, "name"), "runs",
			 (json_int_t)json_get_integer(manifest, "runs", 0), "finished", finished,
			 "errors", errors, "running", running, "calls", calls, "repeats",
			 json_object_get(manifest, "repeats"), "factors",
			 json_object_get(manifest, "factors"));
}

json_t *manifest_progress(const struct sample *sample)
{
	OWNED(str) char *folder = path_join(sample->runs_dir, EXPERIMENTS_FOLDER);
	OWNED(names) struct names names = { 0 };
	json_t *list = json_array();
	struct error ignored;

	if (!file_list(AT_FDCWD, folder, &names, &ignored))
		return list;
	for (size_t i = 0; i < names.count; i++) {
		OWNED(json) json_t *manifest = NULL;

		if (manifest_read(sample->runs_dir, names.items[i], &manifest, &ignored) &&
		    manifest)
			json_push(list, manifest_describe_progress(sample, manifest));
	}
	return list;
}

static bool is_live(const char *runs_dir, const char *name)
{
	OWNED(str) char *folder = manifest_path(runs_dir, name, NULL);
	OWNED(names) struct names files = { 0 };
	struct error ignored;

	if (!file_list(AT_FDCWD, folder, &files, &ignored))
		return false;
	for (size_t i = 0; i < files.count; i++) {
		if (!string_starts(files.items[i], LOCK_PREFIX))
			continue;

		OWNED(str) char *path = path_join(folder, files.items[i]);
		OWNED(fd) int fd = lines_open_plain(AT_FDCWD, path);

		if (fd >= 0 && lock_is_held(fd))
			return true;
	}
	return false;
}

json_t *manifest_list_live(const char *runs_dir)
{
	OWNED(str) char *folder = path_join(runs_dir, EXPERIMENTS_FOLDER);
	OWNED(names) struct names names = { 0 };
	json_t *list = json_array();
	struct error ignored;

	if (!file_list(AT_FDCWD, folder, &names, &ignored))
		return list;
	for (size_t i = 0; i < names.count; i++)
		if (is_live(runs_dir, names.items[i]))
			json_push(list, json_from_text(names.items[i]));
	return list;
}
