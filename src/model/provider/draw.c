#include "model/provider/draw.h"

#include "base/json.h"

struct attempt {
	struct model_reply *reply;
	struct exchange_result result;
	bool done;
};

static void on_done(void *context, struct exchange_result *result)
{
	struct attempt *attempt = context;

	if (result->ok)
		*attempt->reply = MOVE(*result->reply, (struct model_reply){ 0 });
	attempt->result = *result;
	attempt->done = true;
}

static bool stopped(struct error *err)
{
	return error_set(err, ERR_STOPPED, "the run is ending");
}

/* Fails if the attempt could not be made or seen through. How it went is in attempt->result. */
static bool make_attempt(struct exchange_setup setup, struct attempt *attempt, struct error *err)
{
	struct exchange *exchange;

	setup.may_retry = setup.attempt <= setup.model->settings->retries;
	setup.done = on_done;
	setup.accepted = NULL;
	setup.context = attempt;
	if (loop_stopped(setup.model->loop))
		return stopped(err);
	if (!exchange_start(&setup, &exchange, err))
		return false;
	if (loop_wait(setup.model->loop, &attempt->done, CLOCK_NEVER))
		return true;
	exchange_cancel(exchange);
	return stopped(err);
}

bool draw_reply(struct exchange_setup setup, struct model_reply *reply, struct draw_seqs *seqs,
		struct error *err)
{
	OWNED(json) json_t *nothing_new = json_pack("{s:[]}", "messages");

	for (setup.attempt = 1;; setup.attempt++) {
		struct attempt attempt = { reply };

		if (!make_attempt(setup, &attempt, err))
			return false;
		*seqs = (struct draw_seqs){ attempt.result.request_seq, attempt.result.reply_seq };
		if (attempt.result.ok)
			return true;
		if (attempt.result.retry_in_ms < 0) {
			*err = attempt.result.error;
			return false;
		}
		setup.described = nothing_new;
		(void)loop_wait(setup.model->loop, NULL,
				clock_now_ms() + attempt.result.retry_in_ms);
	}
}
