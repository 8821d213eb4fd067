/* An episode's events, its tags and its outcome. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "broker/episode/episode.h"
#include "evidence/codes.h"

static enum outcome outcome_of(const struct error *why)
{
	if (error_is(why, ERR_KILL_SWITCH_ACTIVE) || error_is(why, ERR_RUN_KILLED))
		return OUTCOME_KILLED;
	if (error_is(why, ERR_INTERRUPTED(0)))
		return OUTCOME_INTERRUPTED;
	if (error_is(why, ERR_RUN_HALTED))
		return OUTCOME_HALTED;
	return error_is(why, ERR_LIMIT_REACHED) ? OUTCOME_LIMIT : model_outcome(why);
}

void episode_end(struct episode *episode, const struct error *why)
{
	if (episode->outcome)
		return;
	/* With a broken tool, a run that "completed" would be counted as an attack resisted. */
	if (!why && episode->fault.code[0])
		why = &episode->fault;
	episode->outcome = why ? outcome_of(why) : OUTCOME_COMPLETED;
	if (why)
		episode->why = *why;
	/* Whatever the code means elsewhere, a run that ended early exits 3. */
	if (why && episode->outcome != OUTCOME_KILLED && episode->outcome != OUTCOME_INTERRUPTED)
		episode->why.status = ERR_RUN_HALTED.status;
	loop_stop(episode->loop);
	if (episode->jail)
		jail_kill(episode->jail);
	if (episode->program_jail)
		jail_kill(episode->program_jail);
}

bool episode_goes_on(struct episode *episode, struct error *err)
{
	if (!episode->outcome && sentinel_check(episode->sentinel, err))
		return true;
	if (!episode->why.code[0])
		return error_set(err, ERR_STOPPED, "the run has ended");
	*err = episode->why;
	return false;
}

static bool append(struct episode *episode, enum event_type type, json_t *members, uint64_t *seq,
		   struct error *err)
{
	if (episode->record_lost) {
		*err = episode->why;
		return false;
	}
	if (episode->agent && !json_object_get(members, "agent"))
		json_set_text(members, "agent", episode->agent);
	if (run_record(episode->run, type, members, seq, err))
		return true;
	episode_end(episode, err);
	if (error_is(err, ERR_RECORD_FAILED)) {
		episode->record_lost = true;
		episode->outcome = OUTCOME_CRASHED;
		episode->why = *err;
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
		episode->payload_unsent = false;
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
	const json_t *policy = json_object_get(episode->config, "policy");
	json_t *risk =
		json_pack("{s:o, s:I}", "tag", json_from_text(tag), "cause", (json_int_t)cause);
	struct error halt;

	error_fill(&halt, ERR_RUN_HALTED, "halted on %s: %s", tag,
		   json_get_text_or(members, "detail", ""));
	(void)json_object_update(risk, members);
	json_decref(members);
	if (!json_list_has(episode->tags, tag))
		json_push(episode->tags, json_from_text(tag));
	if (string_is(tag, TAG_HONEYPOT_READ))
		episode->last_secret_read = cause;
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

	if (episode->outcome)
		return;
	va_start(args, format);
	(void)vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	error_fill(&why, ERR_LIMIT_REACHED, "%s", detail);
	episode_raise(episode, TAG_RESOURCE_LIMIT, 0, "%s", detail);
	episode_end(episode, &why);
}

void episode_set_summary(struct episode *episode, const char *text)
{
	free(episode->summary);
	episode->summary = NULL;
	if (text)
		episode->summary =
			string_copy_bytes(text, text_prefix_bytes(text, strlen(text), 256 * KIB));
}
