/* agent-cage kill */
#include <stdio.h>

#include "base/loop.h"
#include "broker/kill_switch.h"
#include "cli/command.h"
#include "evidence/log/runs.h"

#define PATIENCE_MS 10000

static bool kill_run(const char *runs, const char *name, struct error *err)
{
	OWNED(run_ref) struct run_ref run = { 0 };
	int64_t deadline_ms = clock_now_ms() + PATIENCE_MS;

	if (!runs_find(runs, name, &run, err))
		return false;
	if (!run_is_live(run.dir))
		return error_set(err, ERR_RUN_NOT_LIVE, "%s is not running", run.id);
	if (!kill_request_make(run.runs_dir, run.id, KILL_BY_COMMAND, err))
		return false;
	while (run_is_live(run.dir) && clock_now_ms() < deadline_ms)
		(void)poll(NULL, 0, 5);
	if (run_is_live(run.dir)) {
		printf("Asked %s to stop, but its broker has not sealed it yet.\n", run.id);
		return true;
	}

	/* The run may have ended by itself before its broker saw the request. */
	OWNED(str) char *request = kill_request_path(run.runs_dir, run.id);

	(void)unlink(request);
	printf("Stopped %s.\n", run.id);
	return true;
}

static int run(const struct arguments *arguments, struct error *err)
{
	const char *runs = arguments_runs(arguments);

	if (arguments->word_count)
		return kill_run(runs, arguments->words[0], err) ? 0 : err->status;
	if (!kill_switch_set(runs, KILL_BY_COMMAND, err))
		return err->status;
	printf("The kill switch is set: runs in %s stop, and none starts until 'agent-cage "
	       "release'.\n",
	       runs);
	return 0;
}

const struct command kill_command = {
	.name = "kill",
	.usage = "[RUN]",
	.summary = "Set the kill switch, or stop one run",
	.flags = (const struct flag[]){ FLAG_RUNS, { 0 } },
	.max_words = 1,
	.run = run,
};
