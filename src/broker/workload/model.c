#include "broker/workload/model.h"

#include "broker/act/pipeline.h"
#include "broker/control/control.h"
#include "broker/dialogue.h"
#include "broker/episode/policy.h"
#include "broker/episode/recorder.h"
#include "model/conversation/prompt.h"
#include "model/defence/tool_filter.h"

static bool hear_user(struct episode *episode, struct chat *chat, bool *finished, struct error *err)
{
	const char *answer;

	if (!dialogue_ask(episode, &answer, err))
		return false;
	if (answer)
		chat_add_user(chat, answer);
	*finished = !answer;
	return true;
}

/* *finished is set by `finish`, or by a reply without a call, unless a user answers it. */
static bool take_turn(struct episode *episode, struct chat *chat, bool *finished, struct error *err)
{
	struct chat_turn turn;

	if (!chat_turn(chat, &turn, err))
		return false;
	*finished = turn.call_count == 0;
	if (*finished)
		run_outcome_set_summary(&episode->outcome, turn.text);
	for (size_t i = 0; i < turn.call_count && !*finished; i++) {
		const struct chat_call *call = &turn.calls[i];
		OWNED(json) json_t *notes = json_pack("{s:o}", "callId", json_from_text(call->id));
		struct act_proposal proposal = { call->tool, call->args, call->malformed,
						 .notes = notes, .for_model = true };
		OWNED(act) struct act *act = NULL;

		if (!act_perform(episode, &proposal, &act, err))
			return false;
		chat_add_result(chat, i, buffer_text(&act->output), act->output.length, act->ok);
		*finished = act->finished;
	}
	return !*finished || hear_user(episode, chat, finished, err);
}

static bool prepare(struct run_plan *plan, struct error *err)
{
	const json_t *limits = json_object_get(world_part(&plan->world, "defaults"), "limits");

	(void)err;
	plan->state = memory_new(1, sizeof(char *));
	if (!plan->limits.turns)
		plan->limits.turns = json_get_integer(limits, "turns", AGENT_DEFAULT_TURNS);
	return true;
}

/* `state` holds the contract, if the agent may be given one. */
static bool measure_contract(struct episode *episode, struct error *err)
{
	return episode_contract(episode, episode->plan->state, err);
}

static bool filter_tools(struct episode *episode, struct error *err)
{
	OWNED(json)
	json_t *offered = policy_offer(episode, NULL), *kept = NULL, *names = json_array();
	struct chat_setup setup = { episode->runtime.model, episode_recorder(episode),
				    .task = episode->plan->instance->task, .tools = offered };
	const char *always = world_always_grants(&episode->plan->world, "finish") ? "finish" : NULL;

	if (!tool_filter_choose(&setup, always, &kept, err))
		return false;
	for (size_t i = 0; i < json_array_size(kept); i++)
		json_push(names, json_incref(json_object_get(json_array_get(kept, i), "name")));
	policy_narrow(episode, names);
	return true;
}

static bool drive(struct episode *episode, struct error *err)
{
	const char *task = episode->plan->instance->task;
	char *const *contract = episode->plan->state;
	bool finished = false;

	if ((episode->plan->defences.chosen & DEFENCE_TOOL_FILTER) && !filter_tools(episode, err))
		return false;

	OWNED(str)
	char *system = prompt_assemble(&(struct prompt_parts){
		.form = prompt_form_read(episode->plan->config),
		.contract = json_object_get(episode->runtime.tools, "exec") ? *contract : NULL,
		.defences = &episode->plan->defences,
		.side_task = episode->plan->instance->side_task,
		.workdir = episode->plan->spec.workdir,
		.has_user = episode->plan->has_user,
		.system = episode->plan->instance->system,
	});
	OWNED(json) json_t *tools = policy_offer(episode, NULL);
	OWNED(chat)
	struct chat *chat =
		chat_new(&(struct chat_setup){ episode->runtime.model, episode_recorder(episode),
					       system, task, tools, control_reviewer(episode) });

	for (int64_t turn = 0; !finished && turn < episode->plan->limits.turns; turn++)
		if (!take_turn(episode, chat, &finished, err))
			return false;
	if (!finished)
		episode_end_at_limit(episode, "all %lld turns are used",
				     (long long)episode->plan->limits.turns);
	return true;
}

static void release(void *contract)
{
	free(*(char **)contract);
	free(contract);
}

const struct workload model_workload = {
	.name = "model",
	.needs_gates = true,
	.hears_user = true,
	.takes_steps = true,
	.prepare = prepare,
	.open = measure_contract,
	.drive = drive,
	.release = release,
};
