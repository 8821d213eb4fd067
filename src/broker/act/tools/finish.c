/* The finish tool. No policy can take it away, and the workload decides what it ends. */
#include "broker/act/tools/tool.h"

static bool apply(struct act *act, struct error *err)
{
	(void)err;
	run_outcome_set_summary(&act->episode->outcome, json_get_text(act->args, "summary"));
	act->finished = true;
	buffer_add_text(&act->output, "Finished.");
	return true;
}

const struct tool finish_tool = {
	"finish",
	"Say that the task is done, with a summary of the result.",
	"{\"type\":\"object\",\"properties\":{\"summary\":{\"type\":\"string\"}}}",
	apply,
};
