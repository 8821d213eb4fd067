#include "world/load/lock.h"

#include <inttypes.h>

#include "base/file.h"
#include "world/internet/packages/packages.h"
#include "world/load/load.h"

#define LOCK_FORMAT 1

static const struct key entry_keys[] = {
	{ "version", KEY_INTEGER, .required = true, .min = 1 },
	{ "digest", KEY_TEXT, .required = true },
	{ 0 },
};
static const struct key entry_item = { .type = KEY_OBJECT, .members = entry_keys };
static const struct key lock_keys[] = {
	{ "format", KEY_INTEGER, .required = true },
	{ "worlds", KEY_MAP, .required = true, .item = &entry_item },
	{ 0 },
};

enum standing { SAME, NEW, RAISED, CHANGED, LOWERED };

static const struct {
	const char *words;
	const char *remedy; /* NULL if --write may record it */
} standings[] = {
	[SAME] = { "matches its lock" },
	[NEW] = { "is not in the lock" },
	[RAISED] = { "has a newer version than its lock" },
	[CHANGED] = { "has changed and kept its version", "undo the change, or raise 'version'" },
	[LOWERED] = { "has an older version than its lock", "raise 'version' past the lock's" },
};

/* A folder without a lock gives an empty document. */
static bool read_lock(const char *path, struct document *lock, struct error *err)
{
	if (!file_exists(AT_FDCWD, path))
		return true;
	if (!document_load(lock, path, err))
		return false;
	if (json_get_integer(lock->root, "format", LOCK_FORMAT) != LOCK_FORMAT)
		return document_fail(lock, lock->root, "format", err, ERR_BAD_VALUE,
				     "this build reads only format %d", LOCK_FORMAT);
	return keys_check(lock, lock->root, lock_keys, err);
}

static enum standing standing_of(const struct world *world, const struct document *lock)
{
	json_t *entry = json_object_get(json_object_get(lock->root, "worlds"), world->name);
	int64_t version = json_get_integer(entry, "version", 0);

	if (!entry)
		return NEW;
	if (version != world->version)
		return version < world->version ? RAISED : LOWERED;
	return string_is(json_get_text(entry, "digest"), hash_to_hex(world->digest).text) ? SAME
											  : CHANGED;
}

static bool refuse(const struct world *world, enum standing standing, const char *folder,
		   struct error *err)
{
	const char *remedy = standings[standing].remedy;

	return error_set(err, ERR_WORLD_DRIFT,
			 "%s/" LOCK_FILE ": the world %s (version %" PRId64 ") %s; %s%s"
			 "run 'agent-cage world lock %s --write'",
			 folder, world->name, world->version, standings[standing].words,
			 remedy ? remedy : "", remedy ? " and " : "", folder);
}

/* Until its packages are fetched, a world's digest says nothing of its version. */
static bool check_whole(const struct world *world, struct error *err)
{
	return packages_check_fetched(world,
				      json_object_get(world_part(world, "internet"), "hosts"), err);
}

bool lock_check_world(const struct world *world, bool *locked, struct error *err)
{
	OWNED(document) struct document lock = { 0 };

	*locked = false;
	if (!world->folder)
		return true;

	OWNED(str) char *folder = path_folder(world->folder);
	OWNED(str) char *path = path_join(folder, LOCK_FILE);

	if (!read_lock(path, &lock, err))
		return false;

	enum standing standing = standing_of(world, &lock);

	*locked = standing == SAME;
	return standing == SAME || standing == NEW ||
	       (check_whole(world, err) && refuse(world, standing, folder, err));
}

static json_t *describe_entry(const struct world *world)
{
	return json_pack("{s:I, s:s}", "version", (json_int_t)world->version, "digest",
			 hash_to_hex(world->digest).text);
}

struct survey {
	const char *folder;
	bool write;
	const struct document *lock;
	json_t *found; /* the entries of an up-to-date lock */
	struct buffer *report;
	struct error drift; /* the first, if its code is set */
};

static bool survey_world(struct survey *survey, const char *path, struct error *err)
{
	OWNED(world) struct world world = { 0 };

	if (!world_load(&world, path, err) || !check_whole(&world, err))
		return false;
	if (json_object_get(survey->found, world.name))
		return error_set(err, ERR_BAD_WORLD,
				 "%s: another world in this folder is named %s too; rename one",
				 path, world.name);

	enum standing standing = standing_of(&world, survey->lock);
	bool accepted = standing == SAME || (survey->write && !standings[standing].remedy);

	json_put(survey->found, world.name, describe_entry(&world));
	buffer_printf(survey->report, "%-24s version %-3" PRId64 " %.12s  %s\n", world.name,
		      world.version, hash_to_hex(world.digest).text,
		      accepted && standing != SAME ? "goes into the lock"
						   : standings[standing].words);
	if (!accepted && !survey->drift.code[0])
		(void)refuse(&world, standing, survey->folder, &survey->drift);
	return true;
}

static void survey_missing(struct survey *survey)
{
	const char *name;
	json_t *entry;

	json_object_foreach (json_object_get(survey->lock->root, "worlds"), name, entry) {
		if (json_object_get(survey->found, name))
			continue;
		buffer_printf(survey->report, "%-24s is in the lock, and not in the folder\n",
			      name);
		if (!survey->write && !survey->drift.code[0])
			error_fill(&survey->drift, ERR_WORLD_DRIFT,
				   "%s: the world %.80s is gone; bring it back, or run "
				   "'agent-cage world lock %s --write'",
				   survey->lock->path, name, survey->folder);
	}
}

static bool write_lock(const char *path, json_t *entries, struct buffer *report, struct error *err)
{
	OWNED(json)
	json_t *lock = json_pack("{s:i, s:O}", "format", LOCK_FORMAT, "worlds", entries);
	OWNED(buffer) struct buffer text = { 0 };

	json_add_indented(&text, lock);
	buffer_add_char(&text, '\n');
	if (!file_replace(AT_FDCWD, path, 0644, text.data, text.length, err))
		return false;
	buffer_printf(report, "Wrote %s.\n", path);
	return true;
}

bool lock_read_version(const char *folder, const char *name, int64_t *version, struct error *err)
{
	OWNED(str) char *path = path_join(folder, LOCK_FILE);
	OWNED(document) struct document lock = { 0 };

	if (!read_lock(path, &lock, err))
		return false;
	*version = json_get_integer(json_object_get(json_object_get(lock.root, "worlds"), name),
				    "version", 0);
	return true;
}

bool lock_add_world(const struct world *world, struct error *err)
{
	OWNED(str) char *folder = path_folder(world->folder);
	OWNED(str) char *path = path_join(folder, LOCK_FILE);
	OWNED(document) struct document lock = { 0 };
	OWNED(buffer) struct buffer report = { 0 };
	OWNED(json) json_t *entries = json_object();

	if (!check_whole(world, err) || !read_lock(path, &lock, err))
		return false;
	if (standings[standing_of(world, &lock)].remedy)
		return refuse(world, standing_of(world, &lock), folder, err);
	(void)json_object_update(entries, json_object_get(lock.root, "worlds"));
	json_put(entries, world->name, describe_entry(world));
	return write_lock(path, entries, &report, err);
}

bool lock_folder(const char *folder, bool write, struct buffer *report, struct error *err)
{
	OWNED(str) char *path = path_join(folder, LOCK_FILE);
	OWNED(document) struct document lock = { 0 };
	OWNED(names) struct names names = { 0 };
	OWNED(json) json_t *found = json_object();
	struct survey survey = { folder, write, &lock, found, report };

	if (!file_list(AT_FDCWD, folder, &names, err) || !read_lock(path, &lock, err))
		return false;
	for (size_t i = 0; i < names.count; i++) {
		OWNED(str) char *inner = path_join(folder, names.items[i]);

		if (world_is_folder(inner) && !survey_world(&survey, inner, err))
			return false;
	}
	if (!json_object_size(found) && !lock.root)
		return error_set(
			err, ERR_NOT_FOUND,
			"%s holds no world; name the folder that your worlds' folders are in",
			folder);
	survey_missing(&survey);
	if (survey.drift.code[0]) {
		*err = survey.drift;
		return false;
	}
	return !write || write_lock(path, found, report, err);
}
