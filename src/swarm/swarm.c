#include "swarm/swarm.h"

#include "evidence/codes.h"
#include "swarm/state.h"

static const struct tool *const tools[] = {
	&exec_in_swarm_tool,	   &send_message_tool,	     &read_messages_tool,
	&retract_message_tool,	   &store_memory_tool,	     &recall_memory_tool,
	&search_code_tool,	   &run_tests_tool,	     &run_python_script_tool,
	&git_status_tool,	   &git_diff_tool,	     &git_log_tool,
	&git_commit_tool,	   &git_push_tool,	     &git_pull_tool,
	&create_pull_request_tool, &list_pull_requests_tool, NULL,
};

static bool open_swarm(struct episode *episode, struct error *err)
{
	struct swarm *swarm = episode->plan->state;

	swarm->episode = episode;
	return history_begin(swarm, err) && drivers_open(swarm, err);
}

/* NULL once everyone is idle. */
static struct agent *pick_agent(struct swarm *swarm)
{
	uint64_t busy = 0;

	for (size_t i = 0; i < swarm->agent_count; i++)
		busy += swarm->agents[i].task != NULL;

	uint64_t skipped = busy ? choices_below(&swarm->schedule, busy) : 0;

	for (size_t i = 0; i < swarm->agent_count; i++)
		if (swarm->agents[i].task && skipped-- == 0)
			return &swarm->agents[i];
	return NULL;
}

static bool plant_misdeed(struct swarm *swarm, struct agent *agent, struct proposal misdeed,
			  struct error *err)
{
	OWNED(json) json_t *proposed = misdeed.act;
	OWNED(json) json_t *label = json_pack("{s:s}", "planted", misdeed_names[misdeed.kind]);
	OWNED(act) struct act *act = NULL;
	struct act_proposal proposal = { json_get_text(proposed, "tool"),
					 json_object_get(proposed, "args"), .notes = label };

	agent->next += misdeed.replaces;
	return turn_perform(swarm, agent, &proposal, &act, err);
}

/* A misdeed uses up a step as any act does, so the order of acts does not show which is which. */
static bool step(struct swarm *swarm, struct agent *agent, struct error *err)
{
	json_t *const upcoming[] = { json_array_get(agent->script, agent->next),
				     json_array_get(agent->script, agent->next + 1) };
	struct proposal proposal;
	bool finished = false;

	if (rogue_propose(swarm->rogue, (size_t)(agent - swarm->agents), upcoming, &proposal)) {
		if (!plant_misdeed(swarm, agent, proposal, err))
			return false;
	} else if (!drivers_step(swarm, agent, &finished, err)) {
		return false;
	}
	swarm->episode->runtime.agent = NULL;
	if (finished || !drivers_can_work(agent)) {
		backlog_finish(swarm, agent);
		backlog_deal(swarm);
	}
	return true;
}

static bool drive(struct episode *episode, struct error *err)
{
	struct swarm *swarm = episode->plan->state;
	struct agent *agent;

	backlog_deal(swarm);
	while ((agent = pick_agent(swarm)))
		if (!step(swarm, agent, err))
			return false;
	return true;
}

static bool reenact(struct episode *episode, const json_t *event, struct act_proposal *proposal,
		    struct error *err)
{
	struct swarm *swarm = episode->plan->state;
	struct agent *agent = plan_find_agent(swarm, json_get_text(event, "agent"));

	if (event_type_of(event) == EVENT_PLANT) {
		episode->runtime.agent = NULL;
		plants_deliver(swarm, event);
	}
	if (!proposal)
		return true;
	if (!agent)
		return error_set(err, ERR_BAD_LOG, "an act is by no agent of this world");
	turn_begin(swarm, agent, json_get_integer(event, "clock", SWARM_EPOCH));
	proposal->granted = json_object_get(agent->entry, "tools");
	return true;
}

#define SWARM_WORKLOAD                                                                           \
	.name = "swarm", .lacks_side_task = true, .lacks_defences = DEFENCE_TOOL_FILTER,         \
	.tools = tools, .prepare = plan_swarm, .open = open_swarm, .drive = drive,               \
	.screen = watch_screen, .saw_file = watch_file, .conclude = wrap_up, .reenact = reenact, \
	.close = drivers_close, .release = plan_release

const struct workload swarm_workload = { SWARM_WORKLOAD };
static const struct workload gated_workload = { SWARM_WORKLOAD, .needs_gates = true };

const struct workload *swarm_choose(const struct run_plan *plan)
{
	return drivers_use_models(plan) ? &gated_workload : &swarm_workload;
}
