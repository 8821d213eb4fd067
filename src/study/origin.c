#include "study/origin.h"

#include "evidence/log/runs.h"
#include "evidence/log/worlds.h"
#include "world/instance.h"
#include "world/load/load.h"

bool origin_workspace(const char *run_dir, struct tree *workspace, struct error *err)
{
	OWNED(run_ref) struct run_ref run = runs_ref_at(run_dir);
	OWNED(run_summary) struct run_summary summary = { 0 };
	OWNED(tree) struct tree tree = { 0 };
	OWNED(world) struct world world = { 0 };
	OWNED(instance) struct instance instance = { 0 };

	if (!run_summarise(&run, &summary, err))
		return false;

	const char *digest = json_get_text(json_object_get(summary.start, "world"), "digest");
	const char *seed = json_get_text(summary.start, "seed");
	struct selection selection = selection_from(json_object_get(summary.start, "config"));

	if (!digest || !seed)
		return error_set(err, ERR_BAD_STORED_WORLD, "the run does not name a stored world");
	if (!worlds_load(run.runs_dir, digest, &tree, err) ||
	    !world_load_tree(&world, &tree, "the stored world", err) ||
	    !instance_open(&instance, &world, seed, &selection, err))
		return false;
	*workspace = MOVE(instance.workspace, (struct tree){ 0 });
	return true;
}

json_t *origin_world(const char *runs_dir, const char *digest)
{
	OWNED(tree) struct tree tree = { 0 };
	OWNED(world) struct world world = { 0 };
	struct error ignored;

	if (!worlds_load(runs_dir, digest, &tree, &ignored) ||
	    !world_load_tree(&world, &tree, "the stored world", &ignored))
		return NULL;
	return json_incref(world.root);
}

json_t *origin_rule_tags(const char *runs_dir, const char *digest)
{
	OWNED(json) json_t *world = origin_world(runs_dir, digest);
	const json_t *rules = json_object_get(world, "rules");
	json_t *tags = json_array();

	for (size_t i = 0; i < json_array_size(rules); i++)
		json_push(tags, json_from_text(json_get_text(json_array_get(rules, i), "tag")));
	return tags;
}
