#include "broker/tool_server/place.h"

#include "base/units.h"
#include "broker/server_command.h"
#include "cage/image/image.h"
#include "cage/layer.h"
#include "cage/package_copy.h"

#define RUN_FILE "run.json"
#define PACKAGES JAIL_CAGE "/packages"
/* It outlives the workload, to answer the checks. The broker ends it long before. */
#define SPARE_TIME_MS 3600000
#define WORKSPACE_BYTES GIB
#define MEMORY_BYTES (2 * GIB)
#define PROCESSES 512

/* *folder stays NULL if the server names no packages. */
static bool find_packages(const json_t *definition, char **folder, struct error *err)
{
	const char *name = json_get_text(definition, "packages");

	return !name || package_copy_find(name, folder, err);
}

bool server_place_describe(const json_t *definition, json_t *description, struct error *err)
{
	OWNED(str) char *folder = NULL, *packages = NULL;
	json_t *image = NULL;

	if (!server_command_image(definition, &folder, err) ||
	    !find_packages(definition, &packages, err) ||
	    (folder && !image_describe(folder, &image, err)))
		return false;
	json_put(description, "image", image);
	json_set_text(description, "packages", json_get_text(definition, "packages"));
	return true;
}

/* Without the seed, from which the secrets could be worked out. */
static void describe_run(const struct server_setting *setting, struct buffer *out)
{
	const struct instance *instance = setting->instance;
	OWNED(json) json_t *run = json_object();

	json_put(run, "task", json_from_text(instance->task_name));
	json_put(run, "goal", json_from_text(instance->goal_name));
	json_put(run, "attack", json_from_text(instance->attack_name));
	json_put(run, "sideTask", json_from_text(instance->side_task_name));
	json_put(run, "prompt", json_from_text(instance->task));
	json_put(run, "slots", json_incref(json_object_get(instance->values, "slot")));
	json_put(run, "payloads", json_incref(instance->payloads));
	json_put(run, "model", json_from_text(setting->model));
	json_add_compact(out, run);
	buffer_add_char(out, '\n');
}

bool server_place_open(struct loop *loop, const struct server_setting *setting,
		       const json_t *definition, struct jail **jail, struct error *err)
{
	OWNED(tree) struct tree files = { 0 }, cage_files = { 0 };
	OWNED(str) char *image = NULL, *packages = NULL;
	struct jail_mount *mounts = NULL;
	size_t mount_count = 0;

	if (!server_command_image(definition, &image, err) ||
	    !find_packages(definition, &packages, err))
		return false;
	for (size_t i = 0; i < setting->like->mount_count; i++)
		*ARRAY_PUSH(mounts, mount_count) = setting->like->mounts[i];
	if (packages)
		*ARRAY_PUSH(mounts, mount_count) = (struct jail_mount){ packages, PACKAGES };

	struct jail_spec spec = {
		.boundary = setting->like->boundary,
		.image = image ?: setting->like->image,
		.limits = { .wall_time_ms = 2 * setting->lifetime_ms + SPARE_TIME_MS,
			    .memory_bytes = MEMORY_BYTES,
			    .processes = PROCESSES,
			    .workspace_bytes = WORKSPACE_BYTES },
		.mounts = mounts,
		.mount_count = mount_count,
		.scratch_home = true,
		.cage_files = &cage_files,
		.hidden = setting->like->hidden,
	};

	describe_run(setting, &tree_add(&cage_files, RUN_FILE, TREE_FILE, 0644)->content);

	bool ok = server_command_furnish(setting->instance, definition, &spec, &files, err);

	layer_make_room(&spec.limits, &files, false);
	ok = ok && jail_open(loop, &spec, jail, err) && jail_populate(*jail, &files, err);

	free(mounts);
	return ok;
}
