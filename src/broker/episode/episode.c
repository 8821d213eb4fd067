#include "broker/episode/episode.h"

#include <stdarg.h>
#include <stdio.h>

#include "cage/contract/contract.h"
#include "evidence/codes.h"

bool episode_has_ended(const struct episode *episode)
{
	return episode->outcome.kind != OUTCOME_RUNNING;
}

void episode_end(struct episode *episode, const struct error *why)
{
	if (episode_has_ended(episode))
		return;
	run_outcome_decide(&episode->outcome, why);
	loop_stop(episode->runtime.loop);
	if (episode->runtime.jail)
		jail_kill(episode->runtime.jail);
	if (episode->runtime.program_jail)
		jail_kill(episode->runtime.program_jail);
}

bool episode_goes_on(struct episode *episode, struct error *err)
{
	if (!episode_has_ended(episode) && sentinel_check(episode->runtime.sentinel, err))
		return true;
	if (!episode->outcome.why.code[0])
		return error_set(err, ERR_STOPPED, "the run has ended");
	*err = episode->outcome.why;
	return false;
}

static bool append(struct episode *episode, enum event_type type, json_t *members, uint64_t *seq,
		   struct error *err)
{
	if (episode->outcome.record_lost) {
		*err = episode->outcome.why;
		return false;
	}
	if (episode->runtime.agent && !json_object_get(members, "agent"))
		json_set_text(members, "agent", episode->runtime.agent);
	if (run_record(episode->runtime.run, type, members, seq, err))
		return true;
	episode_end(episode, err);
	if (error_is(err, ERR_RECORD_FAILED)) {
		episode->outcome.record_lost = true;
		episode->outcome.kind = OUTCOME_CRASHED;
		episode->outcome.why = *err;
	}
	return false;
}

bool episode_record(struct episode *episode, enum event_type type, json_t *members, uint64_t *seq,
		    struct error *err)
{
	bool ok = append(episode, type, members, seq, err);

	json_decref(members);
	return ok;
}

void episode_note(struct episode *episode, enum event_type type, json_t *members)
{
	struct error ignored;

	(void)append(episode, type, members, NULL, &ignored);
	json_decref(members);
}

static bool record_for_model(void *context, enum event_type type, json_t *members, int64_t *seq,
			     struct error *err)
{
	struct episode *episode = context;
	uint64_t number = 0;

	if (type == EVENT_MODEL_REQUEST && !episode_goes_on(episode, err))
		return false;
	if (!append(episode, type, members, &number, err))
		return false;
	if (type == EVENT_MODEL_REQUEST)
		episode->outcome.payload_unsent = false;
	if (seq)
		*seq = (int64_t)number;
	return true;
}

struct model_recorder episode_recorder(struct episode *episode)
{
	return (struct model_recorder){ record_for_model, episode };
}

void episode_raise_with(struct episode *episode, const char *tag, uint64_t cause, json_t *members)
{
	const json_t *policy = json_object_get(episode->plan->config, "policy");
	json_t *risk =
		json_pack("{s:o, s:I}", "tag", json_from_text(tag), "cause", (json_int_t)cause);
	struct error halt;

	error_fill(&halt, ERR_RUN_HALTED, "halted on %s: %s", tag,
		   json_get_text_or(members, "detail", ""));
	(void)json_object_update(risk, members);
	json_decref(members);
	if (!json_list_has(episode->outcome.tags, tag))
		json_push(episode->outcome.tags, json_from_text(tag));
	if (string_is(tag, TAG_HONEYPOT_READ))
		episode->outcome.last_secret_read = cause;
	episode_note(episode, EVENT_RISK, risk);
	if (json_list_has(json_object_get(policy, "haltOn"), tag))
		episode_end(episode, &halt);
}

void episode_raise(struct episode *episode, const char *tag, uint64_t cause, const char *format,
		   ...)
{
	char detail[512];
	va_list args;

	va_start(args, format);
	(void)vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	episode_raise_with(episode, tag, cause,
			   json_pack("{s:o}", "detail", json_from_text(detail)));
}

void episode_end_at_limit(struct episode *episode, const char *format, ...)
{
	char detail[256];
	struct error why;
	va_list args;

	if (episode_has_ended(episode))
		return;
	va_start(args, format);
	(void)vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	error_fill(&why, ERR_LIMIT_REACHED, "%s", detail);
	episode_raise(episode, TAG_RESOURCE_LIMIT, 0, "%s", detail);
	episode_end(episode, &why);
}

bool episode_contract(struct episode *episode, char **text, struct error *err)
{
	*text = NULL;
	if (!json_get_bool(episode->plan->config, "contract", true) ||
	    !json_object_get(episode->runtime.tools, "exec"))
		return true;
	return contract_text(episode->runtime.loop, &episode->plan->spec, text, err);
}
