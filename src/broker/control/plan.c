#include "broker/control/plan.h"

void control_plan_free(struct control_plan *control)
{
	if (!control)
		return;
	monitor_program_free(&control->program);
	monitor_prompt_free(&control->prompt);
	model_settings_free(&control->monitor);
	model_settings_free(&control->trusted);
	free(control->image);
	free(control);
}

int64_t control_plan_most_calls(const struct control_plan *control)
{
	if (!control)
		return 0;

	int64_t draws = control->resamples + control->extra_resamples;

	return draws + (control->monitor.model ? 1 + draws : 0) + (control->trusted.model != NULL);
}
