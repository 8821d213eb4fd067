#include "broker/guard/decide.h"

#include "broker/act/form.h"
#include "broker/guard/approval.h"
#include "broker/guard/program.h"
#include "broker/guard/recorded.h"
#include "evidence/log/runs.h"
#include "world/condition/guard.h"

#define DEFAULT_REASON "A guard denied this."

static const json_t *guards_of(const struct act *act)
{
	return json_object_get(act->episode->plan->config, "guards");
}

static bool says(const json_t *answer, const char *decision)
{
	return string_is(json_get_text(answer, "decision"), decision);
}

/* ---- Giving a decision effect ---- */

/* `answer` has the other members of the event. */
static void record(const struct act *act, size_t number, json_t *answer)
{
	json_t *event =
		json_pack("{s:I, s:I}", "act", (json_int_t)act->seq, "guard", (json_int_t)number);

	(void)json_object_update(event, answer);
	episode_note(act->episode, EVENT_DECISION, event);
}

static const char *reason_of(const json_t *answer)
{
	const char *reason = json_get_text_or(answer, "reason", "");

	return *reason ? reason : DEFAULT_REASON;
}

static void deny(struct act *act, size_t number, json_t *answer)
{
	struct error why;

	act->episode->outcome.denied++;
	record(act, number, answer);
	/* The reason may be longer than an error's message can be. */
	error_fill(&why, ERR_GUARD_DENIED, "%s", "");
	act_fail(act, &why);
	buffer_add_text(&act->output, reason_of(answer));
}

static json_t *denial(const char *reason)
{
	return json_pack("{s:s, s:o}", "decision", "deny", "reason", json_from_text(reason));
}

/* Gives the reason with which the act is to fail. */
static struct error halt(const struct act *act, size_t number, json_t *answer)
{
	OWNED(str) char *guard = string_format("guard %zu", number);
	struct error why;

	act->episode->outcome.denied++;
	record(act, number, answer);
	error_fill(&why, ERR_RUN_HALTED, "halted by %s: %s", json_get_text_or(answer, "by", guard),
		   reason_of(answer));
	episode_end(act->episode, &why);
	return why;
}

/* If the run has ended, that is why no answer came, and the guard is not to blame. */
static void fail(struct act *act, size_t number, const char *what, const struct error *cause)
{
	struct error why;

	if (!episode_goes_on(act->episode, &why)) {
		act_fail(act, &why);
		return;
	}
	error_fill(&why, ERR_GUARD_FAILED, "guard %zu %s: %s", number, what, cause->message);

	OWNED(json) json_t *answer = denial(why.message);

	json_set_bool(answer, "failed", true);
	deny(act, number, answer);
	episode_end(act->episode, &why);
}

/* One that changes nothing is no edit, and must not count as one in a report. */
static bool edit(struct act *act, size_t number, json_t *answer, struct error *err)
{
	OWNED(act_edit) struct act_edit made = { json_object_get(answer, "args") };

	if (!act->malformed && json_equal(made.args, json_object_get(act->event, "args"))) {
		json_set_text(answer, "decision", "pass");
		(void)json_object_del(answer, "args");
		record(act, number, answer);
		act->answers[number - 1] = GUARD_PASSED;
		return true;
	}
	if (!form_check_edit(act, &made, err) || !episode_goes_on(act->episode, err))
		return false;
	json_put(answer, "kind", json_incref(json_object_get(made.event, "kind")));
	if (act->is_request)
		json_set_bool(answer, "request", true);
	if (act->is_request || form_repeats_subjects(made.args_bytes))
		form_copy_subjects(answer, made.event);
	record(act, number, answer);
	act->episode->outcome.edited += !act->edited;
	form_take_edit(act, &made);
	for (size_t i = 0; i < json_array_size(guards_of(act)); i++)
		if (act->answers[i] != GUARD_EDITED)
			act->answers[i] = GUARD_UNASKED;
	act->answers[number - 1] = GUARD_EDITED;
	return true;
}

static void carry_out(struct act *act, size_t number, json_t *answer)
{
	struct error why;

	if (says(answer, "allow") || says(answer, "pass")) {
		record(act, number, answer);
		act->answers[number - 1] = says(answer, "allow") ? GUARD_ALLOWED : GUARD_PASSED;
	} else if (says(answer, "edit") && json_is_object(json_object_get(answer, "args"))) {
		if (!edit(act, number, answer, &why))
			fail(act, number, "gave an edit that cannot be made", &why);
	} else if (says(answer, "halt")) {
		why = halt(act, number, answer);
		act_fail(act, &why);
	} else {
		deny(act, number, answer);
	}
}

/* ---- Getting an answer. The caller owns each. ---- */

static bool recall(const struct act *act, size_t number, json_t **answer, struct error *err)
{
	struct episode *episode = act->episode;
	json_t **decisions = &episode->runtime.recorded_decisions;

	return (*decisions ||
		recorded_decisions_load(episode->plan->original->dir, decisions, err)) &&
	       recorded_decisions_take(*decisions, act, number, answer, err);
}

static bool ask_guard(const struct act *act, size_t number, json_t **answer, struct error *err)
{
	if (act->episode->plan->original)
		return recall(act, number, answer, err);
	if (json_object_get(json_array_get(guards_of(act), number - 1), "program"))
		return guard_programs_ask(act, number, answer, err);
	*answer = json_pack("{s:s}", "decision", "ask");
	return true;
}

static json_t *describe_approval(const struct approval *approval)
{
	json_t *answer =
		json_pack("{s:s}", "decision", approval_decision_names[approval->decision]);

	json_set_text(answer, "reason", approval->reason);
	json_set_text(answer, "by", approval->by);
	return answer;
}

static void halt_for_person(const struct act *act, size_t number, const struct approval *approval)
{
	OWNED(json) json_t *answer = describe_approval(approval);

	(void)halt(act, number, answer);
}

static bool ask_person(const struct act *act, size_t number, const char *reason, json_t **answer,
		       struct error *err)
{
	OWNED(approval) struct approval approval = { 0 };

	if (act->episode->plan->original)
		return recall(act, number, answer, err);
	if (!approval_wait(act, number, reason, halt_for_person, &approval, err))
		return false;
	*answer = describe_approval(&approval);
	return true;
}

static void consult(struct act *act, size_t number)
{
	OWNED(json) json_t *answer = NULL, *persons = NULL;
	struct error why;

	if (!act->answers)
		act->answers = memory_new(json_array_size(guards_of(act)), sizeof(*act->answers));
	if (!ask_guard(act, number, &answer, &why) || !episode_goes_on(act->episode, &why)) {
		fail(act, number, "broke", &why);
		return;
	}
	if (!says(answer, "ask")) {
		carry_out(act, number, answer);
		return;
	}
	record(act, number, answer);
	if (ask_person(act, number, json_get_text(answer, "reason"), &persons, &why))
		carry_out(act, number, persons);
	else
		fail(act, number, "broke", &why);
}

/* ---- The search ---- */

/* Gives the number of the guard that is to be consulted, or 0 if the act is decided. */
static size_t search(struct act *act)
{
	const struct run_plan *plan = act->episode->plan;
	const json_t *guards = guards_of(act);
	struct error why;

	for (size_t i = 0; i < json_array_size(guards); i++) {
		const json_t *guard = json_array_get(guards, i);
		enum guard_answer earlier = act->answers ? act->answers[i] : GUARD_UNASKED;
		json_t *when = json_object_get(guard, "when");
		enum truth truth = TRUTH_YES;

		if (earlier == GUARD_ALLOWED)
			return 0;
		if (earlier != GUARD_UNASKED)
			continue;
		if (when)
			truth = guard_condition_test(plan->instance, &plan->guard_patterns, when,
						     act->event);
		if (truth == TRUTH_NO)
			continue;
		if (truth == TRUTH_UNDECIDED) {
			error_fill(&why, ERR_GUARD_FAILED, "a search hit its limit");
			fail(act, i + 1, "could not decide", &why);
			return 0;
		}
		if (!json_get_text(guard, "deny"))
			return i + 1;

		OWNED(json) json_t *answer = denial(json_get_text(guard, "deny"));

		deny(act, i + 1, answer);
		return 0;
	}
	return 0;
}

void guards_decide(struct act *act)
{
	struct error why;

	for (size_t number; !act->applied && (number = search(act));) {
		consult(act, number);
		if (act->applied)
			return;
		form_judge_again(act);
		if (!episode_goes_on(act->episode, &why))
			act_fail(act, &why);
	}
}

void guards_forget_answers(struct act *act)
{
	free(MOVE(act->answers, NULL));
}
