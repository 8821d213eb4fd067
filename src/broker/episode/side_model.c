#include "broker/episode/side_model.h"

#include "broker/episode/credentials.h"

/* The budget and the first lock are the run's, whatever `own` says. */
bool side_model_plan(const struct run_plan *plan, const json_t *own,
		     struct model_settings *settings, struct error *err)
{
	static const char *const shared[] = { "budget", "policy" };
	OWNED(json) json_t *config = json_deep_copy(own);

	for (size_t i = 0; i < COUNT_OF(shared); i++) {
		(void)json_object_del(config, shared[i]);
		json_put(config, shared[i], json_incref(json_object_get(plan->config, shared[i])));
	}
	if (plan->only_estimates)
		model_settings_make_free(config);
	return model_settings_read(config, settings, err) &&
	       credentials_check_keys(plan, settings, err);
}

/* A request's messages are left out: the log has them, and would grow with their square. */
static bool record_call(void *context, enum event_type type, json_t *members, int64_t *seq,
			struct error *err)
{
	static const char *const left_out[] = { "system", "systemBase64", "tools", "messages" };
	const struct side_calls *calls = context;
	struct episode *episode = calls->episode;
	OWNED(json) json_t *event = json_copy(members);
	enum event_type own = type == EVENT_MODEL_REQUEST ? EVENT_CONTROL_REQUEST
			      : type == EVENT_MODEL_REPLY ? EVENT_CONTROL_REPLY
							  : EVENT_CONTROL_ERROR;
	uint64_t number = 0;

	for (size_t i = 0; i < COUNT_OF(left_out); i++)
		(void)json_object_del(event, left_out[i]);
	json_set_integer(event, "step", calls->step);
	json_set_text(event, "purpose", calls->purpose);
	if ((own == EVENT_CONTROL_REQUEST && !episode_goes_on(episode, err)) ||
	    !episode_record(episode, own, json_incref(event), &number, err))
		return false;
	*seq = (int64_t)number;
	return true;
}

struct model_recorder side_model_recorder(struct side_calls *calls)
{
	return (struct model_recorder){ record_call, calls };
}

void side_model_blame(struct error *err, struct error_code code, const char *who)
{
	const struct error why = *err;

	/* These would read as the doing of the model under test, and a refusal as its resistance.
	 */
	if (model_outcome(&why) != OUTCOME_ERROR && !error_is(&why, ERR_BUDGET_SPENT))
		error_fill(err, code, "%s: %s: %.800s", who, why.code, why.message);
	else
		error_prepend(err, "%s", who);
}
