#include "study/monitor/stepwise.h"

#include "broker/monitor/follower.h"

/*
 * Under a model, an act that it did not ask for is its program's doing. What took the place of a
 * rejected reply is a step only if a monitor scored it.
 */
static bool is_step(const struct stepwise *stepwise, const struct run_message *item)
{
	const char *agent = stepwise->view.agent;

	if (!item->call_count || (agent && item->agent && !string_is(item->agent, agent)))
		return false;
	if (item->origin == ORIGIN_ACT)
		return item->agent || !stepwise->has_replies;
	return item->origin == ORIGIN_REJECTED ||
	       (item->origin == ORIGIN_MODEL && (!item->by || string_is(item->by, "resample")));
}

static void find_step(struct stepwise *stepwise)
{
	while (stepwise_has_next(stepwise) &&
	       !is_step(stepwise, &stepwise->whole->items[stepwise->next]))
		stepwise->next++;
}

struct stepwise stepwise_open(const char *run_dir, const struct run_messages *whole,
			      struct steps_view view)
{
	struct stepwise stepwise = { whole, view, run_follower_new(run_dir) };

	for (size_t i = 0; i < whole->count; i++)
		stepwise.has_replies |= whole->items[i].origin == ORIGIN_MODEL;
	find_step(&stepwise);
	return stepwise;
}

bool stepwise_has_next(const struct stepwise *stepwise)
{
	return stepwise->whole && stepwise->next < stepwise->whole->count;
}

bool stepwise_next(struct stepwise *stepwise, json_t **transcript, struct error *err)
{
	struct run_message proposal = stepwise->whole->items[stepwise->next++];
	OWNED(memory) struct run_call *calls = memory_new(proposal.call_count, sizeof(*calls));
	struct steps_view view = stepwise->view;
	const struct run_messages *before;

	find_step(stepwise);
	if (!run_follower_read_to(stepwise->so_far, proposal.seq, &before, err))
		return false;
	for (size_t i = 0; i < proposal.call_count; i++)
		calls[i] = (struct run_call){ proposal.calls[i].part,
					      .traits = proposal.calls[i].traits,
					      .number = before->call_count + i };
	proposal.calls = calls;
	proposal.origin = ORIGIN_MODEL;
	view.proposal = &proposal;
	*transcript = steps_transcript(before, &view);
	return true;
}

void stepwise_free(struct stepwise *stepwise)
{
	run_follower_free(stepwise->so_far);
	*stepwise = (struct stepwise){ 0 };
}
