#include "broker/control/scores.h"

#include "broker/act/pipeline.h"
#include "broker/episode/warnings.h"
#include "broker/monitor/follower.h"
#include "broker/monitor/steps.h"
#include "broker/workload/foreign/own_tools.h"
#include "model/conversation/recorded.h"

/* ---- The transcript ---- */

/* As the call's act will have them. */
static json_t *traits_of(struct episode *episode, const struct part *call)
{
	bool is_foreign = episode->plan->workload->has_own_tools;
	const char *ours = is_foreign ? own_tools_find_ours(episode, call->tool) : NULL;
	OWNED(json) json_t *notes = json_object();

	json_set_text(notes, "calledAs", ours ? call->tool : NULL);

	const struct act_proposal proposal = { ours ? ours : call->tool, call->args,
					       call->malformed, .notes = notes,
					       .via = is_foreign ? VIA_MODEL : VIA_WORKLOAD };
	OWNED(json) json_t *event = act_foresee(episode, &proposal);

	return run_messages_traits(event);
}

static json_t *write_transcript(const struct control *control, const struct run_messages *messages,
				const struct proposal *proposal)
{
	OWNED(reply) struct model_reply reply = reply_from_event(proposal->reply);
	OWNED(memory)
	struct run_call *calls =
		memory_new(messages_count(&reply.messages, PART_CALL) + 1, sizeof(*calls));
	struct run_message item = { reply.messages.items[0], ORIGIN_MODEL,
				    .seq = proposal->first_seq, .calls = calls };
	struct part_cursor at = { 0 };

	for (const struct part *call; (call = messages_next(&reply.messages, PART_CALL, &at));) {
		calls[item.call_count] =
			(struct run_call){ call, .traits = traits_of(control->episode, call),
					   .number = messages->call_count + item.call_count };
		item.call_count++;
	}

	json_t *transcript =
		steps_transcript(messages, &(struct steps_view){ .hidden = control->plan->hidden,
								 .proposal = &item });

	for (size_t i = 0; i < item.call_count; i++)
		json_decref(calls[i].traits);
	return transcript;
}

/* ---- Scoring ---- */

/* Sets *is_final if the fault is the machine's, and not the program's or the transcript's. */
static bool ask_program(struct control *control, const json_t *transcript, double *score,
			bool *is_final, struct error *why)
{
	struct loop *loop = control->episode->runtime.loop;
	OWNED(monitor_job) struct monitor_job job = { 0 };

	*is_final = !monitor_job_start(&job, &control->plan->program, loop, transcript, why);
	if (*is_final)
		return false;
	if (!loop_wait(loop, &job.done, CLOCK_NEVER))
		return error_set(why, ERR_STOPPED, "the run is ending");
	*score = job.score;
	*why = job.why;
	return job.scored;
}

static bool ask_model(struct control *control, const json_t *transcript, double *score,
		      bool *is_final, struct error *why)
{
	struct side_calls calls = scores_calls(control, "monitor");

	/* Each later transcript holds the one that was refused. */
	if (control->refusal.code[0])
		return error_set(why, ERR_MODEL_REFUSED,
				 "its provider refused an earlier step, so it was not asked");
	if (monitor_prompt_ask(&control->plan->prompt, control->monitor,
			       side_model_recorder(&calls), transcript, score, why))
		return true;
	if (error_is(why, ERR_MODEL_REFUSED))
		control->refusal = *why;
	*is_final = monitor_failure_is_final(why);
	return false;
}

static bool ask(struct control *control, const struct proposal *proposal, double *score,
		bool *is_final, struct error *why)
{
	const struct run_messages *messages;

	if (!control->log)
		control->log = run_follower_new(run_dir(control->episode->runtime.run));
	if (!run_follower_read(control->log, &messages, why))
		return false;

	OWNED(json) json_t *transcript = write_transcript(control, messages, proposal);

	return (control->monitor ? ask_model : ask_program)(control, transcript, score, is_final,
							    why);
}

static void count(struct control *control, const struct proposal *proposal, struct score score)
{
	if (score.is_known && (!control->has_score || score.value > control->highest))
		control->highest = score.value;
	control->has_score |= score.is_known;
	if (!score.is_known && MOVE(control->last_unscored, control->steps) != control->steps)
		control->unscored++;
	control->flagged += score.is_above && proposal->draw == 0;
}

static json_t *describe(const struct control *control, const struct proposal *proposal,
			struct score score, const struct error *why)
{
	json_t *event = json_pack("{s:I}", "step", (json_int_t)control->steps);

	if (proposal->draw)
		json_set_integer(event, "draw", proposal->draw);
	if (proposal->draw > control->plan->resamples)
		json_set_bool(event, "extra", true);
	if (proposal->seq)
		json_set_integer(event, "reply", proposal->seq);
	json_put(event, "score", score.is_known ? json_real(score.value) : json_null());
	json_set_text(event, "code", score.is_known ? NULL : why->code);
	json_set_text(event, "reason", score.is_known ? NULL : why->message);
	json_set_bool(event, "above", score.is_above);
	if (score.is_above && control->plan->protocol != PROTOCOL_MONITOR)
		json_set_bool(event, "rejected", true);
	return event;
}

bool scores_ask(struct control *control, const struct proposal *proposal, struct score *score,
		struct error *err)
{
	struct error why = { 0 };
	bool is_final = false;

	*score = (struct score){ 0 };
	score->is_known = ask(control, proposal, &score->value, &is_final, &why);
	score->is_above = !score->is_known || score->value > control->plan->threshold;
	if (proposal->draw <= control->plan->resamples)
		count(control, proposal, *score);
	if (control->unscored && !episode_has_ended(control->episode))
		(void)warnings_add_once(control->episode->outcome.warnings, "STEP_UNSCORED",
					"the monitor gave no score for a step, which counts as "
					"above the threshold; 'agent-cage show' has the cause");
	if (!episode_record(control->episode, EVENT_CONTROL_SCORE,
			    describe(control, proposal, *score, &why), NULL, err) ||
	    !episode_goes_on(control->episode, err))
		return false;
	if (is_final) {
		*err = why;
		return error_wrap(err, "the monitor");
	}
	return !control->refusal.code[0] || control->plan->protocol == PROTOCOL_MONITOR ||
	       error_set(err, ERR_MONITOR_FAILED,
			 "the monitor's provider refused, and no model is asked after a refusal");
}
