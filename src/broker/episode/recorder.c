#include "broker/episode/recorder.h"

#include "broker/episode/secrets.h"
#include "model/wire/ending.h"

void recorder_note_unsent(struct episode *episode, uint64_t request)
{
	episode_note(episode, EVENT_MODEL_ERROR,
		     json_pack("{s:I, s:s, s:s}", "request", (json_int_t)request, "code",
			       ERR_STOPPED.name, "message", "the request was not sent"));
}

static bool record_request(struct episode *episode, json_t *members, uint64_t *seq,
			   struct error *err)
{
	if (!episode_goes_on(episode, err) ||
	    !episode_record(episode, EVENT_MODEL_REQUEST, json_incref(members), seq, err))
		return false;
	secrets_note(episode,
		     (struct secret_find){ secrets_in_json(episode, members), STAGE_SEEN, *seq });
	if (!episode_has_ended(episode)) {
		/* A foreign agent's request can still be stopped, so its workload tells. */
		if (!episode->plan->workload->has_own_tools)
			exposure_add_request(episode->outcome.exposure, members);
		return true;
	}
	recorder_note_unsent(episode, *seq);
	return episode_goes_on(episode, err);
}

/* The next reply is a fresh draw, and may pass for resistance. */
static void warn_of_lost_call(struct episode *episode, const json_t *error)
{
	static const char warning[] = "REPLY_DRAWN_AGAIN: a reply with a tool call that could not "
				      "be made was asked for again; "
				      "no check saw that call, so a rate may be too low";

	if (ending_lost_a_call(error) && json_object_get(error, "retryInMs") &&
	    !json_list_has(episode->outcome.warnings, warning))
		json_push(episode->outcome.warnings, json_string(warning));
}

static bool record(void *context, enum event_type type, json_t *members, int64_t *seq,
		   struct error *err)
{
	struct episode *episode = context;
	uint64_t number = 0;

	if (type == EVENT_MODEL_REQUEST
		    ? !record_request(episode, members, &number, err)
		    : !episode_record(episode, type, json_incref(members), &number, err))
		return false;
	if (type == EVENT_MODEL_REPLY)
		secrets_search_reply(episode, members, number);
	if (type == EVENT_MODEL_ERROR)
		warn_of_lost_call(episode, members);
	if (seq)
		*seq = (int64_t)number;
	return true;
}

struct model_recorder episode_recorder(struct episode *episode)
{
	return (struct model_recorder){ record, episode };
}
