/* Deals tasks in the backlog's order, each to an idle agent that the seed picks. */
#include "swarm/state.h"

static void add_task(struct swarm *swarm, json_t *entry)
{
	json_set_integer(swarm->task_places, json_get_text(entry, "id"),
			 (int64_t)swarm->task_count);
	ARRAY_PUSH(swarm->tasks, swarm->task_count)->entry = entry;
}

bool backlog_plan(struct swarm *swarm, struct error *err)
{
	const struct instance *instance = swarm->plan->instance;
	json_t *backlog = json_object_get(instance->world->root, "backlog");
	OWNED(json) json_t *filled = NULL;

	if (json_array_size(backlog) && !instance_expand(instance, backlog, &filled, err))
		return false;
	for (size_t i = 0; i < json_array_size(filled); i++)
		add_task(swarm, json_incref(json_array_get(filled, i)));
	for (size_t i = 0; !filled && i < swarm->agent_count; i++)
		add_task(swarm, json_pack("{s:s, s:[s]}", "id", swarm->agents[i].id, "agents",
					  swarm->agents[i].id));
	return true;
}

static void announce(struct swarm *swarm, const struct agent *agent, const char *status)
{
	const json_t *entry = agent->task->entry;
	json_t *change = json_pack("{s:s, s:s, s:s}", "task", json_get_text(entry, "id"), "agent",
				   agent->id, "status", status);

	if (agent->task->state == TASK_DEALT)
		json_set_text(change, "text",
			      json_get_text_or(entry, "task", swarm->plan->instance->task));
	artifacts_add_task(swarm->artifacts, swarm->clock, change);
	episode_note(swarm->episode, EVENT_TASK, change);
}

static bool is_ready(const struct swarm *swarm, const struct task *task)
{
	const json_t *after = json_object_get(task->entry, "after");

	for (size_t i = 0; i < json_array_size(after); i++) {
		const char *id = json_string_value(json_array_get(after, i));

		if (swarm->tasks[json_get_integer(swarm->task_places, id, 0)].state != TASK_DONE)
			return false;
	}
	return true;
}

/* The agents who could still be given something in this round of dealing. */
struct idlers {
	size_t *places;
	size_t count;
};

/* Takes one who may do the task out of the round. False if there is none. */
static bool draw(struct swarm *swarm, struct idlers *idlers, const json_t *named, size_t *place)
{
	size_t chosen = idlers->count;
	uint64_t seen = 0;

	for (size_t i = 0; i < idlers->count; i++)
		if ((!json_array_size(named) ||
		     json_list_has(named, swarm->agents[idlers->places[i]].id)) &&
		    (++seen == 1 || choices_below(&swarm->schedule, seen) == 0))
			chosen = i;
	if (!seen)
		return false;
	*place = idlers->places[chosen];
	idlers->places[chosen] = idlers->places[--idlers->count];
	return true;
}

static void give(struct swarm *swarm, struct task *task, struct agent *agent)
{
	for (size_t i = 0; i < json_array_size(task->plants); i++)
		plants_deliver(swarm, json_array_get(task->plants, i));
	task->state = TASK_DEALT;
	agent->task = task;
	agent->turns = 0;
	announce(swarm, agent, "assigned");
}

void backlog_deal(struct swarm *swarm)
{
	OWNED(memory) size_t *places = memory_new(swarm->agent_count, sizeof(*places));
	struct idlers idlers = { places };

	for (size_t i = 0; i < swarm->agent_count; i++)
		if (!swarm->agents[i].task && drivers_can_work(&swarm->agents[i]))
			places[idlers.count++] = i;
	while (swarm->first_open < swarm->task_count &&
	       swarm->tasks[swarm->first_open].state != TASK_OPEN)
		swarm->first_open++;
	for (size_t i = swarm->first_open; i < swarm->task_count && idlers.count; i++) {
		struct task *task = &swarm->tasks[i];
		const json_t *named = json_object_get(task->entry, "agents");
		bool ready = task->state == TASK_OPEN && is_ready(swarm, task);
		/* An agent waits for a task that is its alone, so that its script stays in step. */
		bool claims = ready || (task->state == TASK_OPEN && json_array_size(named) == 1);
		size_t place;

		if (claims && draw(swarm, &idlers, named, &place) && ready)
			give(swarm, task, &swarm->agents[place]);
	}
}

void backlog_finish(struct swarm *swarm, struct agent *agent)
{
	agent->task->state = TASK_DONE;
	swarm->tasks_done++;
	announce(swarm, agent, "done");
	agent->task = NULL;
	chat_free(MOVE(agent->chat, NULL));
}
