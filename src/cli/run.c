/* agent-cage run */
#include <stdio.h>

#include "broker/workloads/agent.h"
#include "broker/workloads/scripted.h"
#include "cli/launch.h"

static bool choose_workload(const struct arguments *arguments, struct episode *episode,
			    struct error *err)
{
	const json_t *script = json_object_get(episode->config, "script");
	const json_t *model = json_object_get(episode->config, "model");
	const json_t *command = json_object_get(episode->config, "command");

	if (script && (model || command)) {
		error_fill(err, ERR_BAD_CONFIG, "a run has a script or a %s, not both",
			   model ? "model" : "command");
		return episode_blame(episode, script, err);
	}
	if (!episode_load_world(episode, err))
		return false;
	if (script)
		episode->workload = &scripted_workload;
	else if (model && !command)
		episode->workload = &agent_workload;
	return episode->workload ||
	       !arguments_misuse(arguments, err,
				 "give --script FILE, --model PROVIDER/NAME or -- COMMAND");
}

static int run(const struct arguments *arguments, struct error *err)
{
	OWNED(document) struct document source = { 0 };
	OWNED(episode) struct episode episode = { 0 };

	if (!launch_configure(arguments, &source, &episode, err) ||
	    !choose_workload(arguments, &episode, err) || !launch_run(arguments, &episode, err))
		return err->status;

	OWNED(json) json_t *summary = episode_describe(&episode);

	if (arguments_has(arguments, "json"))
		command_print_json(summary);
	else
		printf("%s\n", run_dir(episode.run));
	return launch_status(&episode, err);
}

static const struct flag flags[] = {
	{ "script", "FILE", "Play a JSON Lines file of acts, or one of the world's own scripts" },
	{ "model", "PROVIDER/NAME", "Let a model drive, or serve it to COMMAND" },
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
		 "WORLD [--model PROVIDER/NAME] -- COMMAND...\n"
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
