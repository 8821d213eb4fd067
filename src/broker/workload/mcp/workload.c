#include "broker/workload/mcp/workload.h"

#include "broker/workload/mcp/peer.h"

static bool prepare(struct run_plan *plan, struct error *err)
{
	(void)err;
	json_set_bool(plan->start, "agentContained", false);
	json_set_text(plan->start, "defencesCover", "acts");
	return true;
}

static bool drive(struct episode *episode, struct error *err)
{
	OWNED(peer) struct peer *peer = peer_open(episode, STDIN_FILENO, STDOUT_FILENO);
	uint64_t most = (uint64_t)episode->plan->limits.turns;

	(void)err;
	while (!episode_has_ended(episode) && !peer_is_over(peer)) {
		if (most && episode->outcome.acts >= most && !peer_is_serving(peer) &&
		    !peer_has_finished(peer))
			episode_end_at_limit(episode, "all %llu turns are used",
					     (unsigned long long)most);
		else if (peer_serve(peer))
			loop_turn(episode->runtime.loop, 0);
		else
			loop_turn(episode->runtime.loop, CLOCK_NEVER);
	}
	return true;
}

const struct workload mcp_workload = {
	.name = "mcp",
	.needs_gates = true,
	.lacks_side_task = true,
	.has_own_tools = true,
	.lacks_defences = DEFENCE_TOOL_FILTER,
	.prepare = prepare,
	.drive = drive,
};
