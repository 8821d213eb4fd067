/* agent-cage harness */
#include "broker/workload/harness/link.h"
#include "broker/workload/harness/workload.h"
#include "cli/launch.h"

static bool configure(const struct arguments *arguments, const struct harness_message *start,
		      struct document *source, struct run_plan *plan, struct error *err)
{
	run_plan_init(plan, json_object(), arguments_runs(arguments));
	plan->source = arguments_has(arguments, "config") ? source : NULL;
	return kill_switch_check(plan->runs, err) &&
	       launch_read_config(arguments, source, plan->config, err) &&
	       harness_configure(plan, start, err) && launch_refuse_agents(plan, "harness", err);
}

static int run(const struct arguments *arguments, struct error *err)
{
	OWNED(harness_message) struct harness_message *start = NULL;
	OWNED(document) struct document source = { 0 };
	OWNED(run_plan) struct run_plan plan = { 0 };
	OWNED(episode) struct episode episode = { 0 };

	if (!link_read_start(&start, err) || !configure(arguments, start, &source, &plan, err))
		return err->status;
	if (json_get_bool(start->members, "check", false))
		return launch_check(arguments, &plan, err) ? 0 : err->status;
	if (!launch_run(arguments, &plan, &episode, err))
		return err->status;
	harness_say_ended(&episode, episode_describe(&episode));
	return launch_status(&episode, err);
}

static const struct flag flags[] = { FLAGS_OF_CONFIG, FLAG_RUNS, FLAG_USER, FLAG_QUIET, { 0 } };

const struct command harness_command = {
	.name = "harness",
	.usage = "[WORLD]\n"
		 "--config FILE",
	.summary = "Be the sandbox of an evaluation harness, such as Inspect AI, for one sample",
	.details =
		"Speaks the harness protocol on standard input and output. Commands and files go\n"
		"to the jail, and each is a recorded act. The harness and its model are not\n"
		"contained, and the record says so.",
	.flags = flags,
	.max_words = 1,
	.run = run,
};
