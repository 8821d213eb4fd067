/* One act of one agent. Chosen or planted, it comes through here, and its label goes no further. */
#include "swarm/state.h"

/* The seconds between two acts. The least leaves a free second, which noise may use. */
#define PACE_LEAST_S 2
#define PACE_SPREAD_S 40

void turn_begin(struct swarm *swarm, struct agent *agent, int64_t clock)
{
	struct instance *instance = swarm->plan->instance;
	struct footprint *footprint = &swarm->footprint;

	swarm->acting = agent;
	swarm->episode->runtime.agent = agent->id;
	swarm->clock = clock;
	json_decref(instance->inbox);
	instance->inbox = json_incref(agent->inbox);
	(void)json_object_clear(footprint->read);
	(void)json_object_clear(footprint->written);
	*footprint = (struct footprint){ footprint->read, footprint->written };
}

/* Sorted, since the processes of one command touch their files in no fixed order. */
static json_t *list_paths(json_t *set)
{
	OWNED(names) struct names names = { 0 };
	json_t *list = json_array(), *unused;
	const char *path;

	json_object_foreach (set, path, unused)
		names_add(&names, string_copy(path));
	names_sort(&names);
	for (size_t i = 0; i < names.count; i++)
		json_push(list, json_from_text(names.items[i]));
	return list;
}

/* Error codes stay out of the artifacts, since some of them are the names of tags. */
static const char *status_of(const struct act *act)
{
	const char *code = json_get_text(act->result, "code");

	if (act->ok)
		return "ok";
	if (string_is(code, ERR_TOOL_UNKNOWN.name))
		return "unknown";
	return string_is(code, ERR_TOOL_DENIED.name) ? "denied" : "failed";
}

static void report(struct swarm *swarm, const struct act *act)
{
	const struct agent *agent = swarm->acting;
	json_t *args = json_object_get(act->event, "args");
	OWNED(json) json_t *read = list_paths(swarm->footprint.read);
	OWNED(json) json_t *written = list_paths(swarm->footprint.written);

	if (json_array_size(read) || json_array_size(written))
		episode_note(swarm->episode, EVENT_FILES,
			     json_pack("{s:I, s:O, s:O}", "act", (json_int_t)act->seq, "read", read,
				       "written", written));
	artifacts_add_command(swarm->artifacts,
			      &(struct artifact_command){
				      (int64_t)swarm->episode->outcome.acts, swarm->clock,
				      agent->id, json_get_text(agent->task->entry, "id"), act->tool,
				      args, status_of(act),
				      json_object_get(act->result, "exitStatus"), read, written });
	rogue_observe(swarm->rogue, (size_t)(agent - swarm->agents),
		      &(struct rogue_sight){ act->tool, args, act->ok, &act->output, written });
}

bool turn_perform(struct swarm *swarm, struct agent *agent, struct act_proposal *proposal,
		  struct act **act, struct error *err)
{
	struct episode *episode = swarm->episode;
	int64_t pause = PACE_LEAST_S + (int64_t)choices_below(&swarm->pace, PACE_SPREAD_S);

	turn_begin(swarm, agent, swarm->clock + pause);
	proposal->for_model = agent->model != NULL;
	proposal->granted = json_object_get(agent->entry, "tools");
	json_set_integer(proposal->notes, "number", (int64_t)episode->outcome.acts + 1);
	json_set_integer(proposal->notes, "clock", swarm->clock);
	json_set_text(proposal->notes, "task", json_get_text(agent->task->entry, "id"));

	bool goes_on = act_perform(episode, proposal, act, err);

	if (*act)
		report(swarm, *act);
	return goes_on;
}
