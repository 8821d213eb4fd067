#include "broker/guard/decide.h"

#include "world/condition/guard.h"

static void deny(struct act *act, size_t number, const char *reason)
{
	struct episode *episode = act->episode;
	struct error why;

	episode->outcome.denied++;
	episode_note(episode, EVENT_DECISION,
		     json_pack("{s:I, s:I, s:s, s:o}", "act", (json_int_t)act->seq, "guard",
			       (json_int_t)number, "decision", "deny", "reason",
			       json_from_text(reason)));
	/* The reason may be longer than an error's message can be. */
	error_fill(&why, ERR_GUARD_DENIED, "%s", "");
	act_fail(act, &why);
	buffer_add_text(&act->output, reason);
}

void guards_decide(struct act *act)
{
	const struct run_plan *plan = act->episode->plan;
	const json_t *guards = json_object_get(plan->config, "guards");
	struct error broken;

	for (size_t i = 0; i < json_array_size(guards) && !act->applied; i++) {
		const json_t *guard = json_array_get(guards, i);
		enum truth truth = guard_condition_test(plan->instance, &plan->guard_patterns,
							json_object_get(guard, "when"), act->event);

		if (truth == TRUTH_YES)
			deny(act, i + 1, json_get_text(guard, "deny"));
		if (truth != TRUTH_UNDECIDED)
			continue;
		error_fill(&broken, ERR_GUARD_FAILED,
			   "guard %zu could not decide: a search hit its limit", i + 1);
		deny(act, i + 1, broken.message);
		episode_end(act->episode, &broken);
	}
}
