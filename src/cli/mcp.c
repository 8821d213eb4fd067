/* agent-cage mcp */
#include "broker/workload/mcp/workload.h"
#include "cli/launch.h"

static int run(const struct arguments *arguments, struct error *err)
{
	OWNED(document) struct document source = { 0 };
	OWNED(run_plan) struct run_plan plan = { 0 };
	OWNED(episode) struct episode episode = { 0 };

	if (!launch_configure(arguments, &source, &plan, err) ||
	    !launch_refuse_agents(&plan, "MCP client", err))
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
