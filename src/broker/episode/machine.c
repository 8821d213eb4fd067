#include "broker/episode/machine.h"

#include "cage/image/workdir.h"
#include "world/load/rules.h"

static json_t *machine_setting(const struct run_plan *plan, const char *key)
{
	json_t *own = json_object_get(json_object_get(plan->config, "machine"), key);

	return own && !json_is_null(own)
		       ? own
		       : json_object_get(world_part(&plan->world, "machine"), key);
}

const char *machine_user(const struct run_plan *plan)
{
	return json_string_value(machine_setting(plan, "user"));
}

static bool plan_boundary(struct run_plan *plan, struct error *err)
{
	const json_t *given = json_object_get(plan->config, "boundary");

	plan->spec.root = json_is_true(machine_setting(plan, "root"));
	if (machine_user(plan) && !plan->spec.root)
		return error_set(err, ERR_BAD_CONFIG, "'machine.user' needs 'machine.root'");
	if (!jail_spec_choose_boundary(&plan->spec, json_string_value(given), err))
		return run_plan_blame(plan, given, err);
	if (plan->spec.boundary != JAIL_NATIVE)
		json_set_text(plan->config, "boundary", jail_boundary_names[plan->spec.boundary]);
	return true;
}

static bool plan_workdir(struct run_plan *plan, struct error *err)
{
	struct world *world = &plan->world;
	const json_t *given = machine_setting(plan, "workdir");
	const char *workdir = json_string_value(given);

	if (!workdir)
		return true;
	if (!jail_workdir_check(workdir, err)) {
		if (workdir == world->workdir)
			document_locate(&world->document, given, NULL, err);
		return run_plan_blame(plan, given, err);
	}
	plan->spec.workdir = workdir;
	if (string_is(workdir, world->workdir))
		return true;
	/* An act's path is now spelt otherwise, which could turn a rule off without a word. */
	world->workdir = workdir;
	return rules_check_world(world, err) || error_wrap(err, "with the workdir %s", workdir);
}

bool machine_plan(struct run_plan *plan, struct error *err)
{
	if (!plan_boundary(plan, err) || !plan_workdir(plan, err))
		return false;
	if (plan->spec.workdir || plan->spec.root)
		json_put(plan->start, "machine",
			 json_pack("{s:s, s:b}", "workdir", jail_spec_workdir(&plan->spec), "root",
				   plan->spec.root));
	json_set_text(plan->start, "boundary", jail_boundary_names[plan->spec.boundary]);
	return true;
}

bool machine_plan_workspace(struct run_plan *plan, struct error *err)
{
	OWNED(tree) struct tree files = { 0 };

	return image_read_workdir(&plan->spec, &files, err) &&
	       instance_lay_over(plan->instance, &files, "the image", err);
}
