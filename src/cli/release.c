/* agent-cage release */
#include <stdio.h>

#include "broker/kill_switch.h"
#include "cli/command.h"

static int run(const struct arguments *arguments, struct error *err)
{
	if (!kill_switch_release(arguments_runs(arguments), KILL_BY_COMMAND, err))
		return err->status;
	printf("The kill switch is not set.\n");
	return 0;
}

const struct command release_command = {
	.name = "release",
	.usage = "",
	.summary = "Lift a kill switch that 'agent-cage kill' set",
	.details = "A switch that the dashboard set is released there, and one set by hand is "
		   "removed by\n"
		   "hand. While such a switch remains, the exit status is 2.",
	.flags = (const struct flag[]){ FLAG_RUNS, { 0 } },
	.run = run,
};
