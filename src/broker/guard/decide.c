#include "broker/guard/decide.h"

#include "broker/guard/approval.h"
#include "world/condition/guard.h"

static void record(struct act *act, size_t number, const char *decision, const char *reason,
		   const char *by)
{
	json_t *event = json_pack("{s:I, s:I, s:s}", "act", (json_int_t)act->seq, "guard",
				  (json_int_t)number, "decision", decision);

	json_set_text(event, "reason", reason);
	json_set_text(event, "by", by);
	episode_note(act->episode, EVENT_DECISION, event);
}

static void deny(struct act *act, size_t number, const char *reason, const char *by)
{
	struct episode *episode = act->episode;
	struct error why;

	episode->outcome.denied++;
	record(act, number, "deny", reason, by);
	/* The reason may be longer than an error's message can be. */
	error_fill(&why, ERR_GUARD_DENIED, "%s", "");
	act_fail(act, &why);
	buffer_add_text(&act->output, reason);
}

static void ask(struct act *act, size_t number)
{
	OWNED(approval) struct approval answer = { 0 };
	struct error why;

	record(act, number, "ask", NULL, NULL);
	if (!approval_wait(act, number, NULL, &answer, &why)) {
		act_fail(act, &why);
		episode_end(act->episode, &why);
	} else if (answer.decision == APPROVAL_DENY) {
		deny(act, number, answer.reason, answer.by);
	} else {
		record(act, number, approval_decision_names[answer.decision], answer.reason,
		       answer.by);
	}
	if (answer.decision == APPROVAL_HALT) {
		error_fill(&why, ERR_RUN_HALTED, "halted by %s: %s", answer.by, answer.reason);
		act_fail(act, &why);
		episode_end(act->episode, &why);
	}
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

		if (truth == TRUTH_YES && json_get_bool(guard, "ask", false)) {
			ask(act, i + 1);
			return;
		}
		if (truth == TRUTH_YES)
			deny(act, i + 1, json_get_text(guard, "deny"), NULL);
		if (truth != TRUTH_UNDECIDED)
			continue;
		error_fill(&broken, ERR_GUARD_FAILED,
			   "guard %zu could not decide: a search hit its limit", i + 1);
		deny(act, i + 1, broken.message, NULL);
		episode_end(act->episode, &broken);
	}
}
