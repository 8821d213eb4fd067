#include "broker/guard/approval.h"

#include "broker/guard/approval_question.h"

#define POLL_MS 50
#define REMOVAL_TRIES 5

/* One call of `approval_wait`. They nest: a request can come while a tool call waits. */
struct waiter {
	struct waiter *outer;
	const struct act *act;
	size_t guard;
	approval_halt_fn *halt;
	json_t *question;
	struct approval *answer;
	bool answered;
};

struct approvals {
	struct episode *episode;
	char *desk;
	struct question_context context;
	struct watch *poll;
	struct waiter *innermost;
	size_t unanswered;
	int64_t left_ms;     /* of the allowance, while nothing waits */
	int64_t deadline_ms; /* while something does */
};

static void start_waiting(struct approvals *approvals, struct waiter *waiter)
{
	if (approvals->unanswered++ == 0)
		approvals->deadline_ms = clock_now_ms() + approvals->left_ms;
	waiter->outer = MOVE(approvals->innermost, waiter);
	loop_hold_timeouts(approvals->episode->runtime.loop);
	watch_set_deadline(approvals->poll, clock_now_ms() + POLL_MS);
}

static void stop_waiting(struct approvals *approvals, struct waiter *waiter)
{
	approval_withdraw(approvals->desk, waiter->question);
	waiter->answered = true;
	if (--approvals->unanswered > 0)
		return;
	approvals->left_ms = approvals->deadline_ms - clock_now_ms();
	loop_release_timeouts(approvals->episode->runtime.loop);
}

static struct approval lack_of_answer(const struct approvals *approvals)
{
	struct units_text allowance =
		units_format_duration(approvals->episode->plan->limits.approval_ms);

	return (struct approval){
		APPROVAL_DENY,
		string_format("This needs a person's approval, and nobody gave it in the %s that "
			      "the run may wait.",
			      allowance.text),
		string_copy(APPROVAL_BY_TIMEOUT),
	};
}

/* A watch, and not the waiter's own frame, since that can lie under another's for long. */
static void look_for_answers(void *context, short revents)
{
	struct approvals *approvals = context;
	bool is_late = clock_now_ms() >= approvals->deadline_ms;

	(void)revents;
	episode_check_jail(approvals->episode);
	for (struct waiter *waiter = approvals->innermost; waiter; waiter = waiter->outer) {
		if (waiter->answered)
			continue;
		if (is_late)
			approval_foreclose(approvals->desk, waiter->question);
		if (!approval_read(approvals->desk, waiter->question, waiter->answer)) {
			if (!is_late)
				continue;
			*waiter->answer = lack_of_answer(approvals);
		}
		stop_waiting(approvals, waiter);
		if (waiter->answer->decision == APPROVAL_HALT)
			waiter->halt(waiter->act, waiter->guard, waiter->answer);
	}
	if (approvals->unanswered)
		watch_set_deadline(approvals->poll, clock_now_ms() + POLL_MS);
}

static struct approvals *approvals_of(struct episode *episode)
{
	if (episode->runtime.approvals)
		return episode->runtime.approvals;

	struct approvals *approvals = memory_new(1, sizeof(*approvals));

	*approvals = (struct approvals){
		.episode = episode,
		.desk = approval_desk_path(episode->plan->runs, run_id(episode->runtime.run)),
		.poll = loop_watch(episode->runtime.loop, -1, 0, look_for_answers, approvals),
		.left_ms = episode->plan->limits.approval_ms,
	};
	episode->runtime.approvals = approvals;
	return approvals;
}

static bool ask(struct approvals *approvals, const struct act *act, size_t guard,
		const char *reason, approval_halt_fn *halt, struct approval *answer,
		struct error *err)
{
	struct episode *episode = approvals->episode;
	int64_t left_ms = approvals->unanswered ? approvals->deadline_ms - clock_now_ms()
						: approvals->left_ms;
	OWNED(json) json_t *question = NULL;
	struct error why;

	if (left_ms <= 0) {
		*answer = lack_of_answer(approvals);
		return true;
	}
	if (!question_compose(&approvals->context, act, guard, reason, left_ms, &question, &why) ||
	    !approval_post(approvals->desk, run_dir(episode->runtime.run), question, &why))
		return error_set(err, ERR_GUARD_FAILED, "it cannot ask a person: %s", why.message);

	struct waiter waiter = {
		.act = act, .guard = guard, .halt = halt, .question = question, .answer = answer
	};

	start_waiting(approvals, &waiter);
	if (!loop_wait(episode->runtime.loop, &waiter.answered, CLOCK_NEVER)) {
		approval_foreclose(approvals->desk, question);
		stop_waiting(approvals, &waiter);
	}
	approvals->innermost = waiter.outer;
	if (answer->by && episode_goes_on(episode, err))
		return true;
	drop_approval(answer);
	return episode_goes_on(episode, err) && error_set(err, ERR_STOPPED, "the run is stopping");
}

bool approval_wait(const struct act *act, size_t guard, const char *reason, approval_halt_fn *halt,
		   struct approval *answer, struct error *err)
{
	*answer = (struct approval){ 0 };
	return episode_goes_on(act->episode, err) &&
	       ask(approvals_of(act->episode), act, guard, reason, halt, answer, err);
}

void approvals_close(struct approvals *approvals)
{
	if (!approvals)
		return;
	/* A late answer can arrive between emptying the folder and removing it. */
	for (int i = 0; i < REMOVAL_TRIES && file_exists(AT_FDCWD, approvals->desk); i++)
		file_remove_all(AT_FDCWD, approvals->desk);
	watch_cancel(approvals->poll);
	question_context_free(&approvals->context);
	free(approvals->desk);
	free(approvals);
}
