#include "broker/episode/plan.h"

#include "broker/control/plan.h"

void run_plan_init(struct run_plan *plan, json_t *config, const char *runs)
{
	*plan = (struct run_plan){
		.config = config,
		.runs = runs,
		.tools = json_object(),
		.start = json_object(),
		.warnings = json_array(),
		.instance = memory_new(1, sizeof(*plan->instance)),
	};
	plan->hidden[0] = runs;
	plan->spec.hidden = plan->hidden;
}

void run_plan_free(struct run_plan *plan)
{
	if (plan->state)
		plan->workload->release(plan->state);
	if (plan->instance)
		instance_close(plan->instance);
	free(plan->instance);
	model_settings_free(&plan->settings);
	model_settings_free(&plan->user_settings);
	control_plan_free(plan->control);
	world_free(&plan->world);
	tree_free(&plan->filters);
	names_free(&plan->env);
	buffer_free(&plan->agent_path);
	json_decref(plan->config);
	json_decref(plan->tools);
	json_decref(plan->schemas);
	json_decref(plan->start);
	json_decref(plan->own_limits);
	json_decref(plan->internet);
	json_decref(plan->warnings);
	patterns_free(&plan->guard_patterns);
	tree_free(&plan->guard_files);
	names_free(&plan->guard_images);
	if (plan->agent_files)
		(void)closedir(plan->agent_files);
	free(plan->mounts);
	free(plan->image);
	free(plan->seed);
}

bool run_plan_has_setup(const struct run_plan *plan)
{
	return json_get_text(plan->world.root, "setup") || json_get_text(plan->config, "setup");
}

void run_plan_locate(const struct run_plan *plan, const json_t *value, struct error *err)
{
	/* What a flag has replaced is not in the file. */
	if (value && document_line(plan->source, value, NULL))
		document_locate(plan->source, value, NULL, err);
}
