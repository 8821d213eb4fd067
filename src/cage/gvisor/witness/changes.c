#include "cage/gvisor/witness/changes.h"

#include <dirent.h>
#include <inttypes.h>
#include <string.h>

#include "base/json.h"

#define MAX_DEPTH 64
#define MAX_ENTRIES 200000
#define MAX_PATH_BYTES 1024
#define FOLDER 'd'

/* It starts with FOLDER for one. A folder's times and links change with its entries. */
static json_t *fingerprint(const struct stat *status)
{
	if (S_ISDIR(status->st_mode))
		return json_sprintf("%c %o", FOLDER, status->st_mode);
	return json_sprintf("%ju %o %jd %ju %jd.%ld", (uintmax_t)status->st_ino, status->st_mode,
			    (intmax_t)status->st_size, (uintmax_t)status->st_nlink,
			    (intmax_t)status->st_ctim.tv_sec, status->st_ctim.tv_nsec);
}

static bool is_mounted(const struct jail *jail, const char *path)
{
	for (size_t i = 0; i < jail->mounted.count; i++)
		if (string_is(jail->mounted.items[i], path))
			return true;
	return false;
}

/* Adds {path: fingerprint}. Returns false if something had to be left out. */
static bool survey(const struct jail *jail, int parent, const char *name, const char *path,
		   unsigned depth, json_t *found)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	bool is_gone = fd < 0 && errno == ENOENT, is_whole = true;
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);

	if (!folder) {
		drop_fd(&fd);
		return is_gone;
	}
	for (const struct dirent *entry; (entry = readdir(folder));) {
		OWNED(str)
		char *inner = string_format("%s%s%s", path, *path ? "/" : "", entry->d_name);
		struct stat status;

		if (string_is(entry->d_name, ".") || string_is(entry->d_name, "..") ||
		    is_mounted(jail, inner) ||
		    fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		if (json_object_size(found) == MAX_ENTRIES || strlen(inner) > MAX_PATH_BYTES) {
			is_whole = false;
			break;
		}
		(void)json_object_set_new_nocheck(found, inner, fingerprint(&status));
		if (S_ISDIR(status.st_mode))
			is_whole &= depth < MAX_DEPTH &&
				    survey(jail, fd, entry->d_name, inner, depth + 1, found);
	}
	(void)closedir(folder);
	return is_whole;
}

/* Returns false if the new survey is not whole. */
static bool renew(struct tracer *tracer)
{
	const struct jail *jail = tracer->witness.jail;

	json_decref(tracer->workspace);
	tracer->workspace = json_object();
	return survey(jail, jail->slots[SLOT_WORKSPACE], ".", "", 0, tracer->workspace);
}

void changes_look_afresh(struct tracer *tracer)
{
	if (tracer->has_changer)
		changes_report(tracer);
	else if (tracer->witness.workspace_path)
		(void)renew(tracer);
}

void see_change_call(struct tracer *tracer, const struct point *point, const struct caller *caller)
{
	/* A process that is killed in the call may never tell its result. */
	if (caller->is_ours || point->failure)
		return;
	tracer->changer = caller->origin;
	tracer->has_changer = true;
}

static void report_change(struct tracer *tracer, struct origin origin, const char *call,
			  const char *path)
{
	report_sighting(
		&tracer->witness, origin,
		(struct jail_sighting){
			.kind = JAIL_SAW_FILE, .call = call, .path = path, .writes = true });
}

void changes_report(struct tracer *tracer)
{
	if (!MOVE(tracer->has_changer, false) || !tracer->workspace)
		return;

	struct origin origin = tracer->changer;
	OWNED(json) json_t *before = json_incref(tracer->workspace);
	bool is_whole = renew(tracer);
	OWNED(json) json_t *after = json_incref(tracer->workspace);
	const char *path;
	json_t *print;

	if (!is_whole)
		report_loss(&tracer->witness, origin.lineage, JAIL_SAW_OPEN);
	json_object_foreach (before, path, print)
		if (is_whole && !json_object_get(after, path))
			report_change(tracer, origin, "unlink", path);
	json_object_foreach (after, path, print) {
		const json_t *earlier = json_object_get(before, path);
		bool is_new_folder = !earlier && json_string_value(print)[0] == FOLDER;

		if (!json_equal(earlier, print))
			report_change(tracer, origin, is_new_folder ? "mkdir" : "change", path);
	}
}
