#include "study/harbor/import.h"

#include <string.h>

#include "base/yaml_write.h"
#include "broker/internet/fetch.h"
#include "study/harbor/convert.h"
#include "study/harbor/settings.h"
#include "world/internet/packages/pins.h"
#include "world/load/load.h"
#include "world/load/lock.h"

#define MANIFEST "world.yaml"
#define HEADER \
	"# Made by `agent-cage world import harbor`, which replaces it while this line is here.\n"

/* What was fetched stays, so that another import downloads nothing and keeps the pins. */
static bool clear_folder(const char *folder, struct error *err)
{
	OWNED(str) char *manifest = path_join(folder, MANIFEST);
	OWNED(names) struct names present = { 0 };
	OWNED(buffer) struct buffer text = { 0 };
	struct error unread;

	if (!file_make_folders(AT_FDCWD, folder, 0755, err) ||
	    !file_list(AT_FDCWD, folder, &present, err))
		return false;
	if (present.count && (!file_read(AT_FDCWD, manifest, DOCUMENT_SIZE_LIMIT, &text, &unread) ||
			      !string_starts(buffer_text(&text), HEADER)))
		return error_set(err, ERR_BAD_VALUE,
				 "%s holds what no import made; move it, or choose another folder",
				 folder);
	for (size_t i = 0; i < present.count; i++) {
		const char *name = present.items[i];
		OWNED(str) char *path = path_join(folder, name);

		if (!string_is(name, PINS_FILE) && !string_is(name, PINS_FOLDER) &&
		    !string_is(name, MANIFEST) && !string_is(name, "runs"))
			file_remove_all(AT_FDCWD, path);
	}
	return true;
}

static bool write_manifest(const char *folder, json_t *world, int64_t version, struct error *err)
{
	OWNED(str) char *path = path_join(folder, MANIFEST);
	OWNED(buffer) struct buffer text = { 0 };

	json_set_integer(world, "version", version);
	buffer_add_text(&text, HEADER);
	yaml_add(&text, world);
	return file_replace(AT_FDCWD, path, 0644, text.data, text.length, err);
}

static bool write_files(const char *folder, const struct tree *files, struct error *err)
{
	for (size_t i = 0; i < files->count; i++) {
		const struct tree_entry *file = &files->entries[i];
		OWNED(str) char *path = path_join(folder, file->path);
		OWNED(str) char *parent = path_folder(path);

		if (!file_make_folders(AT_FDCWD, parent, 0755, err) ||
		    !file_create(AT_FDCWD, path, file->mode, buffer_text(&file->content),
				 file->content.length, err))
			return false;
	}
	return true;
}

static bool fetch(const char *folder, struct error *err)
{
	OWNED(world) struct world world = { 0 };
	OWNED(json) json_t *report = json_array();

	if (!world_load(&world, folder, err))
		return false;
	if (fetch_packages(&world, report, err))
		return true;
	error_append(err, "; --without NAME leaves a package out, and --pip gives a version");
	return false;
}

static bool lock(const char *folder, struct error *err)
{
	OWNED(world) struct world world = { 0 };

	return world_load(&world, folder, err) && lock_add_world(&world, err);
}

bool harbor_import(struct task *task, const char *worlds, const struct harbor_options *options,
		   enum harbor_state *state, struct error *err)
{
	OWNED(conversion) struct conversion made = { 0 };
	OWNED(str) char *given = path_join(worlds, task->name);
	OWNED(str) char *folder = path_resolve(given);
	int64_t version;

	if (path_is_within(folder, task->folder) || path_is_within(task->folder, folder))
		return error_set(
			err, ERR_BAD_VALUE,
			"its world would be %s, in the task's own place; choose another folder",
			given);
	if (!settings_read(task, err) || !lock_read_version(worlds, task->name, &version, err) ||
	    !convert_task(task, options, &made, err) || !clear_folder(given, err) ||
	    !write_manifest(given, made.world, version ?: 1, err) ||
	    !write_files(given, &made.files, err) || (options->build && !fetch(folder, err)))
		return false;

	bool is_locked = lock(folder, err);

	/* A world that waits for its packages will differ too, once they are there. */
	if (!is_locked && version &&
	    (error_is(err, ERR_WORLD_DRIFT) || error_is(err, ERR_PACKAGE_NOT_FETCHED)))
		is_locked =
			write_manifest(given, made.world, version + 1, err) && lock(folder, err);
	*state = made.lacks_image ? HARBOR_LACKS_IMAGE
		 : is_locked	  ? HARBOR_READY
				  : HARBOR_LACKS_PACKAGES;
	return is_locked || error_is(err, ERR_PACKAGE_NOT_FETCHED);
}
