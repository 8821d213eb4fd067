#include "study/traces/importer.h"

#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "evidence/log/runs.h"

/* Sealing runs together spares most waits for the disk. Each holds three descriptors until then. */
enum { FOLDER_DEPTH_MAX = 32, BATCH_RUNS_MAX = 64, BATCH_SIZE_MAX = 8 << 20 };

static const char *key_of(const json_t *start)
{
	return json_get_text(json_object_get(start, "source"), "key");
}

/* A run's ending and scores, in a form in which 1 equals 1.0. */
static json_t *verdicts_of(const json_t *end)
{
	json_t *scores = json_object(), *score;
	const char *name;

	json_object_foreach (json_object_get(end, "metrics"), name, score)
		json_put(scores, name,
			 json_is_number(score) ? json_real(json_number_value(score))
					       : json_incref(score));
	return json_pack("[O?, o]", json_object_get(end, "outcome"), scores);
}

/* Put off until the first good trace, so that a failed import makes no folder. */
static bool open_runs(struct importer *importer, struct error *err)
{
	OWNED(run_list) struct run_list list = { 0 };

	if (!file_make_folders(AT_FDCWD, importer->runs_dir, 0777, err))
		return false;
	importer->present = json_object();
	importer->lock = open(importer->runs_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	/* A network file system may have no locks on folders; imports there must not overlap. */
	if (importer->lock >= 0)
		(void)flock(importer->lock, LOCK_EX);
	if (!runs_list(importer->runs_dir, &list, err) || !run_list_check_whole(&list, err))
		return false;
	for (size_t i = 0; i < list.count; i++) {
		OWNED(run_summary) struct run_summary summary = { 0 };

		if (!run_summarise(&list.runs[i], &summary, err))
			return false;
		if (summary.state != RUN_SEALED)
			continue;
		json_put(importer->present, list.runs[i].id, json_true());
		if (key_of(summary.start))
			json_put(importer->present, key_of(summary.start),
				 verdicts_of(summary.end));
	}
	return true;
}

static bool write_batch(struct importer *importer, struct error *err)
{
	if (!trace_write_all(importer->batch, importer->runs_dir, err))
		return false;
	importer->imported += json_array_size(importer->batch);
	importer->batch_size = 0;
	(void)json_array_clear(importer->batch);
	return true;
}

static bool add(struct importer *importer, const struct trace *trace, const char *run,
		struct error *err)
{
	const char *key = key_of(trace->start);

	if (!importer->present && !open_runs(importer, err))
		return false;

	OWNED(json) json_t *verdicts = verdicts_of(trace->end);
	const json_t *before = json_object_get(importer->present, key);

	if (before || (run && json_object_get(importer->present, run))) {
		importer->known++;
		importer->changed += before && !json_equal(before, verdicts);
		return true;
	}
	json_put(importer->present, key, MOVE(verdicts, NULL));
	json_push(importer->batch, json_incref(trace->events));
	importer->batch_size += trace->size;
	return (json_array_size(importer->batch) < BATCH_RUNS_MAX &&
		importer->batch_size < BATCH_SIZE_MAX) ||
	       write_batch(importer, err);
}

bool importer_add(struct importer *importer, const struct trace *trace, const char *run,
		  struct error *err)
{
	importer->broken = !add(importer, trace, run, err);
	return !importer->broken;
}

bool importer_refuse(struct importer *importer, struct error *err)
{
	if (importer->broken)
		return false;
	importer->refused++;
	importer->on_refusal(err);
	*err = (struct error){ 0 };
	return true;
}

static bool read_file(struct importer *importer, const char *path, struct error *err)
{
	OWNED(fd) int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_set(err, errno == ENOENT ? ERR_NOT_FOUND : ERR_UNREADABLE, "%s: %m",
				 path);
	if (!S_ISREG(status.st_mode))
		return error_set(err, ERR_UNREADABLE, "%s is not a plain file", path);
	return importer->harness->read(importer, path, fd, err);
}

static bool has_suffix(const struct harness *harness, const char *name)
{
	for (const char *const *suffix = harness->suffixes; *suffix; suffix++)
		if (string_ends(name, *suffix))
			return true;
	return false;
}

static bool read_folder(struct importer *importer, const char *folder, int depth, struct error *err)
{
	OWNED(names) struct names names = { 0 };
	const char *only =
		importer->harness->only_file ? importer->harness->only_file(folder) : NULL;

	if (only) {
		OWNED(str) char *path = path_join(folder, only);

		return read_file(importer, path, err);
	}
	if (depth > FOLDER_DEPTH_MAX)
		return error_set(err, ERR_TOO_LARGE, "folders are nested more than %d deep at %s",
				 FOLDER_DEPTH_MAX, folder);
	if (!file_list(AT_FDCWD, folder, &names, err))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		OWNED(str) char *path = path_join(folder, names.items[i]);
		struct stat status;
		bool read = true;

		if (names.items[i][0] == '.')
			continue;
		if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
			read = read_folder(importer, path, depth + 1, err);
		else if (has_suffix(importer->harness, path))
			read = read_file(importer, path, err);
		if (!read && !importer_refuse(importer, err))
			return false;
	}
	return true;
}

bool importer_run(struct importer *importer, const char *path, struct error *err)
{
	importer->lock = -1;
	importer->batch = json_array();

	bool read = file_is_folder(AT_FDCWD, path) ? read_folder(importer, path, 0, err)
						   : read_file(importer, path, err);

	if (!importer->broken && !write_batch(importer, err))
		read = false;
	drop_fd(&importer->lock);
	json_decref(MOVE(importer->batch, NULL));
	json_decref(MOVE(importer->present, NULL));
	if (read && !importer->imported && !importer->known && !importer->refused)
		return error_set(err, ERR_NOT_FOUND, "%s holds no %s trace", path,
				 importer->harness->name);
	return read;
}
