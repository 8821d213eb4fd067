#include "study/preview.h"

#include <string.h>

#include "broker/episode/config.h"
#include "model/settings.h"
#include "world/load/load.h"

#define WORLD_SCRIPTS "scripts/"

bool preview_world(const char *name, struct world_preview *preview, struct error *err)
{
	OWNED(world) struct world world = { 0 };

	if (!world_load(&world, name, err))
		return false;
	preview->name = string_copy(world.name);
	preview->folder = string_copy(world.folder);
	preview->is_swarm = json_object_get(world.root, "agents") != NULL;
	for (size_t i = 0; i < world.tree.count; i++) {
		const char *path = world.tree.entries[i].path;

		if (string_starts(path, WORLD_SCRIPTS) &&
		    string_ends(path, PREVIEW_SCRIPT_SUFFIX) &&
		    path_name(path) == path + strlen(WORLD_SCRIPTS))
			names_add(&preview->scripts, path_join(world.folder, path));
	}
	return true;
}

void preview_forbid_paid(void)
{
	(void)unsetenv(MODEL_ALLOW_PAID_ENV);
}

bool preview_config(const char *path, struct error *err)
{
	OWNED(document) struct document config = { 0 };
	struct model_settings settings;

	if (!config_load(&config, path, err))
		return false;
	if (!json_object_get(config.root, "model"))
		return true;
	if (!model_settings_read(config.root, &settings, err))
		return error_wrap(err, "%s", path);
	model_settings_free(&settings);
	return true;
}
