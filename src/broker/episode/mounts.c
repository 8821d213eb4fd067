#include "broker/episode/mounts.h"

#include "base/file.h"

static bool make_way(struct tree *workspace, const char *place, struct error *err)
{
	OWNED(tree) struct tree above = { 0 };

	if (tree_find(workspace, place))
		return error_set(err, ERR_BAD_MOUNT,
				 "a mount would hide the world's own %.200s; choose another target",
				 place);
	tree_add_folders(&above, place, "");
	for (size_t i = 0; i < above.count; i++) {
		const struct tree_entry *entry = tree_find(workspace, above.entries[i].path);

		if (entry && entry->kind != TREE_DIRECTORY)
			return error_set(err, ERR_BAD_MOUNT,
					 "cannot mount at %.200s: the world's %.200s is a %s",
					 place, entry->path, tree_kind_name(entry->kind));
		if (!entry) {
			(void)tree_add(workspace, above.entries[i].path, TREE_DIRECTORY, 0755);
			tree_sort(workspace);
		}
	}
	return true;
}

static const char *place_of(const struct run_plan *plan, size_t index)
{
	return jail_mount_in_workspace(&plan->mounts[index], jail_spec_workdir(&plan->spec));
}

static bool lies_in_earlier_mount(const struct run_plan *plan, size_t index, const char *place)
{
	for (size_t i = 0; i < index; i++) {
		const char *earlier = place_of(plan, i);

		if (earlier && path_is_within(place, earlier))
			return true;
	}
	return false;
}

bool mounts_plan(struct run_plan *plan, struct error *err)
{
	const json_t *given = json_object_get(plan->config, "mounts");

	for (size_t i = 0; i < json_array_size(given); i++) {
		const char *place = place_of(plan, i);

		if (place && !lies_in_earlier_mount(plan, i, place) &&
		    !make_way(&plan->instance->workspace, place, err))
			return run_plan_blame(plan, json_array_get(given, i), err);
	}
	return true;
}
