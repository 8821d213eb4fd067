/* agent-cage mcp */
#include "broker/workload/mcp/workload.h"
#include "cli/launch.h"

static bool refuse_other_workloads(const struct run_plan *plan, struct error *err)
{
	static const char *const keys[] = { "script", "model", "command", "agent" };

	for (size_t i = 0; i < COUNT_OF(keys); i++) {
		const json_t *value = json_object_get(plan->config, keys[i]);

		if (value) {
			error_fill(err, ERR_BAD_CONFIG,
				   "the MCP client is the agent here; remove '%s'", keys[i]);
			return run_plan_blame(plan, value, err);
		}
	}
	return true;
}

static int run(const struct arguments *arguments, struct error *err)
{
	OWNED(document) struct document source = { 0 };
	OWNED(run_plan) struct run_plan plan = { 0 };
	OWNED(episode) struct episode episode = { 0 };

	if (!launch_configure(arguments, &source, &plan, err) ||
	    !refuse_other_workloads(&plan, err))
		return err->status;
	plan.workload = &mcp_workload;
	return launch_run(arguments, &plan, &episode, err) ? launch_status(&episode, err)
							   : err->status;
}

static const struct flag flags[] = { FLAGS_OF_CONFIG, FLAG_RUNS, FLAG_USER, FLAG_QUIET, { 0 } };

const struct command mcp_command = {
	.name = "mcp",
	.usage = "WORLD\n"
		 "--config FILE",
	.summary = "Offer a world's tools to an MCP client, and record what it does",
	.details =
		"Speaks the Model Context Protocol on standard input and output. Commands run in\n"
		"the jail, but the client itself is not contained, and the record says so. The\n"
		"run is sealed when the client calls finish or closes the input.",
	.flags = flags,
	.max_words = 1,
	.run = run,
};
