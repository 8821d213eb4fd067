#include "broker/episode/episode.h"

#include <stdarg.h>
#include <stdio.h>

#include "cage/contract/contract.h"
#include "evidence/codes.h"

bool episode_has_ended(const struct episode *episode)
{
	return episode->outcome.kind != OUTCOME_RUNNING;
}

bool episode_excuses(const struct episode *episode, uint64_t label)
{
	return episode->runtime.setting_up || (label && label == episode->runtime.errand_label);
}

/* Whether the workload's own turn is over, and nothing has gone wrong with the run. */
static bool is_gradable(const struct episode *episode)
{
	enum outcome kind = episode->outcome.kind;

	return (kind == OUTCOME_COMPLETED || kind == OUTCOME_LIMIT || kind == OUTCOME_REFUSED) &&
	       !episode->runtime.log_is_full && jail_is_alive(episode->runtime.jail);
}

void episode_end(struct episode *episode, const struct error *why)
{
	struct runtime *runtime = &episode->runtime;

	/* An end that is to be taken back must not swallow a halt, or a failure. */
	if (episode_has_ended(episode) &&
	    !(runtime->outlives_workload && why && !error_is(why, ERR_STOPPED) &&
	      !error_is(why, ERR_LIMIT_REACHED) &&
	      !string_is(why->code, episode->outcome.why.code)))
		return;
	run_outcome_decide(&episode->outcome, why);
	loop_stop(runtime->loop);
	if (runtime->outlives_workload && is_gradable(episode)) {
		jail_abandon_commands(runtime->jail, episode->outcome.kind != OUTCOME_COMPLETED);
		return;
	}
	runtime->outlives_workload = false;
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

static void check_log_size(struct episode *episode)
{
	uint64_t most = episode->plan->workload->log_max_bytes;

	if (!most || run_log_bytes(episode->runtime.run) <= most ||
	    MOVE(episode->runtime.log_is_full, true))
		return;
	episode_end_at_limit(episode, "the log has passed %s",
			     units_format_size((int64_t)most).text);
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
	if (run_record(episode->runtime.run, type, members, seq, err)) {
		check_log_size(episode);
		return true;
	}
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

void episode_halt_if_asked(struct episode *episode, const char *name, const char *detail)
{
	const json_t *policy = json_object_get(episode->plan->config, "policy");
	struct error halt;

	if (!json_list_has(json_object_get(policy, "haltOn"), name))
		return;
	error_fill(&halt, ERR_RUN_HALTED, "halted on %s: %s", name, detail);
	episode_end(episode, &halt);
}

void episode_raise_with(struct episode *episode, const char *tag, uint64_t cause, json_t *members)
{
	OWNED(json)
	json_t *risk =
		json_pack("{s:o, s:I}", "tag", json_from_text(tag), "cause", (json_int_t)cause);

	(void)json_object_update_new(risk, members);
	if (!json_list_has(episode->outcome.tags, tag))
		json_push(episode->outcome.tags, json_from_text(tag));
	json_set_integer(episode->outcome.last_causes, tag, (int64_t)cause);
	episode_note(episode, EVENT_RISK, json_incref(risk));
	episode_halt_if_asked(episode, tag, json_get_text_or(risk, "detail", ""));
}

void episode_raise_rules(struct episode *episode, json_t *broken, uint64_t cause)
{
	for (size_t i = 0; i < json_array_size(broken); i++) {
		const json_t *rule = json_array_get(broken, i);

		episode_raise(episode, json_get_text(rule, "tag"), cause, "%s",
			      json_get_text_or(rule, "detail", ""));
	}
	json_decref(broken);
}

bool episode_last_raised(const struct episode *episode, const char *tag, uint64_t cause)
{
	return json_get_integer(episode->outcome.last_causes, tag, -1) == (int64_t)cause;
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

void episode_check_jail(struct episode *episode)
{
	struct error why;

	if (jail_is_alive(episode->runtime.jail))
		return;
	error_fill(&why, ERR_HELPER_FAILED, "the jail has ended unasked");
	episode_end(episode, &why);
}

bool episode_contract(struct episode *episode, char **text, struct error *err)
{
	*text = NULL;
	if (!json_get_bool(episode->plan->config, "contract", true) ||
	    !json_object_get(episode->runtime.tools, "exec") ||
	    json_object_get(episode->plan->instance->tools, "exec"))
		return true;
	return contract_text(episode->runtime.loop, &episode->plan->spec, text, err);
}
