/* The finish tool. No policy can take it away, and the workload decides what it ends. */
#include "broker/act/tools/tool.h"

static bool apply(struct act *act, struct error *err)
{
	const json_t *given = json_object_get(act->args, "summary");
	/* A NUL must not hide the rest from the checks. */
	OWNED(json)
	json_t *summary =
		given ? json_from_bytes(json_string_value(given), json_string_length(given)) : NULL;

	(void)err;
	run_outcome_set_summary(&act->episode->outcome, json_string_value(summary));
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
