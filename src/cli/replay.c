/* agent-cage replay */
#include <stdio.h>

#include "broker/workload/replay.h"
#include "cli/launch.h"
#include "swarm/swarm.h"

static const struct workload *kind_of(const struct run_summary *original)
{
	const char *name = json_get_text_or(original->start, "replayedAs", original->workload);

	return string_is(name, swarm_workload.name) ? &swarm_workload : NULL;
}

static int run(const struct arguments *arguments, struct error *err)
{
	const char *runs = arguments_runs(arguments);
	OWNED(replay) struct replay replay = { 0 };
	OWNED(run_plan) struct run_plan plan = { 0 };
	OWNED(episode) struct episode episode = { 0 };
	json_t *mounts;

	run_plan_init(&plan, json_object(), runs);
	json_set_text(plan.config, "image", arguments_get(arguments, "image"));
	if (!launch_read_mounts(arguments, &mounts, err))
		return err->status;
	json_put(plan.config, "mounts", mounts);
	if (!kill_switch_check(runs, err) ||
	    !replay_open(&replay, runs, arguments->words[0], err) ||
	    !replay_configure(&replay, kind_of(&replay.summary), &plan, err) ||
	    !launch_run(arguments, &plan, &episode, err))
		return err->status;

	/* A replay that the operator stopped, or that lost its record, says nothing either way. */
	bool decided = episode.outcome.why.status == 0 ||
		       (episode.outcome.why.status == ERR_RUN_HALTED.status &&
			!episode.outcome.record_lost);
	bool identical = decided && replay_conclude(&replay, &episode, err);
	OWNED(json) json_t *summary = episode_describe(&episode);

	json_set_text(summary, "replayOf", replay.original.id);
	json_put(summary, "identical", decided ? json_boolean(identical) : json_null());
	json_set_integer(summary, "compared", (int64_t)replay.compared);
	json_put(summary, "difference", json_incref(replay.difference));
	if (arguments_has(arguments, "json"))
		command_print_json(summary);
	else if (identical)
		printf("No result differs from %s (%llu compared). The replay is %s\n",
		       replay.original.id, (unsigned long long)replay.compared,
		       run_dir(episode.runtime.run));
	return !decided ? launch_status(&episode, err) : identical ? 0 : err->status;
}

const struct command replay_command = {
	.name = "replay",
	.usage = "RUN",
	.summary = "Play a run's acts again, with no model, and report the first difference",
	.details = "The world is rebuilt from its stored copy and the seed. The replay is a new "
		   "run that\n"
		   "names its original. The exit status is 1 if a result differs.",
	.flags =
		(const struct flag[]){
			FLAG_RUNS,
			FLAG_IMAGE,
			{ "mounts-from", "FILE",
			  "Take the mounts of this run config; a record's own are never used" },
			FLAG_USER,
			FLAG_QUIET,
			FLAG_JSON,
			{ 0 } },
	.min_words = 1,
	.max_words = 1,
	.run = run,
};
