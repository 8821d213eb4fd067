/* agent-cage run */
#include <stdio.h>

#include "cli/launch.h"

static int run(const struct arguments *arguments, struct error *err)
{
	OWNED(document) struct document source = { 0 };
	OWNED(run_plan) struct run_plan plan = { 0 };
	OWNED(episode) struct episode episode = { 0 };

	if (!launch_configure(arguments, &source, &plan, err) ||
	    !launch_choose_workload(arguments, &plan, err) ||
	    !launch_run(arguments, &plan, &episode, err))
		return err->status;

	OWNED(json) json_t *summary = episode_describe(&episode);

	if (arguments_has(arguments, "json"))
		command_print_json(summary);
	else
		printf("%s\n", run_dir(episode.runtime.run));
	return launch_status(&episode, err);
}

static const struct flag flags[] = {
	{ "script", "FILE", "Play a JSON Lines file of acts, or one of the world's own scripts" },
	{ "agent", "NAME|FILE", "Run an installed agent, as `agent ls` names it" },
	{ "model", "PROVIDER/NAME", "Let a model drive, or serve it to the agent or COMMAND" },
	{ "base-url", "URL", "The provider's address, in place of its preset's" },
	{ "api-key-env", "VAR", "The variable that holds the provider's key" },
	FLAGS_OF_CONFIG,
	FLAG_RUNS,
	FLAG_USER,
	FLAG_QUIET,
	FLAG_JSON,
	{ 0 },
};

const struct command run_command = {
	.name = "run",
	.usage = "WORLD --script FILE\n"
		 "WORLD --model PROVIDER/NAME\n"
		 "WORLD --agent NAME|FILE --model PROVIDER/NAME\n"
		 "WORLD [--model PROVIDER/NAME] -- COMMAND...\n"
		 "WORLD-WITH-AGENTS [--model PROVIDER/NAME]\n"
		 "--config FILE",
	.summary = "Run a workload in a world, in the jail, and seal the record",
	.details = "WORLD is a folder, or the name of a shipped world. Progress goes to standard "
		   "error,\n"
		   "and the run's folder to standard output. The exit status is 0 for a run that\n"
		   "finished, whatever its tags, 2 if it was killed, and 3 if it ended early.",
	.flags = flags,
	.max_words = 1,
	.takes_rest = true,
	.run = run,
};
