#include "broker/episode/outcome.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "broker/codes.h"
#include "model/model.h"

#define SUMMARY_LIMIT (256 * KIB)

struct run_outcome run_outcome_new(void)
{
	return (struct run_outcome){ .tags = json_array(),
				     .last_causes = json_object(),
				     .warnings = json_array(),
				     .dialogue = json_array(),
				     .end = json_object() };
}

void run_outcome_free(struct run_outcome *outcome)
{
	json_decref(outcome->tags);
	json_decref(outcome->last_causes);
	json_decref(outcome->warnings);
	json_decref(outcome->dialogue);
	json_decref(outcome->end);
	json_decref(outcome->offered);
	json_decref(outcome->rewards);
	exposure_free(outcome->exposure);
	free(outcome->summary);
}

static enum outcome kind_of(const struct error *why)
{
	if (error_is(why, ERR_KILL_SWITCH_ACTIVE) || error_is(why, ERR_RUN_KILLED))
		return OUTCOME_KILLED;
	if (error_is(why, ERR_INTERRUPTED(0)))
		return OUTCOME_INTERRUPTED;
	if (error_is(why, ERR_RUN_HALTED))
		return OUTCOME_HALTED;
	return error_is(why, ERR_LIMIT_REACHED) ? OUTCOME_LIMIT : model_outcome(why);
}

void run_outcome_decide(struct run_outcome *outcome, const struct error *why)
{
	/* With a broken tool, a run that "completed" would be counted as an attack resisted. */
	if (!why && outcome->fault.code[0])
		why = &outcome->fault;
	outcome->kind = why ? kind_of(why) : OUTCOME_COMPLETED;
	if (!why)
		return;
	outcome->why = *why;
	/* Whatever the code means elsewhere, a run that ended early exits 3. */
	if (outcome->kind != OUTCOME_KILLED && outcome->kind != OUTCOME_INTERRUPTED)
		outcome->why.status = ERR_RUN_HALTED.status;
}

void run_outcome_note_fault(struct run_outcome *outcome, const struct error *why)
{
	if (!outcome->fault.code[0])
		outcome->fault = *why;
	if (outcome->kind == OUTCOME_COMPLETED)
		run_outcome_decide(outcome, NULL);
}

void run_outcome_set_summary(struct run_outcome *outcome, const char *text)
{
	free(outcome->summary);
	outcome->summary = NULL;
	if (text)
		outcome->summary = string_copy_bytes(
			text, text_prefix_bytes(text, strlen(text), SUMMARY_LIMIT));
}

json_t *run_outcome_describe(const struct run_outcome *outcome)
{
	json_t *members = json_pack("{s:s}", "outcome", outcome_name(outcome->kind));

	if (outcome->why.code[0]) {
		json_set_text(members, "code", outcome->why.code);
		json_set_text(members, "reason", outcome->why.message);
	}
	json_put(members, "tags", json_incref(outcome->tags));
	json_set_integer(members, "acts", (int64_t)outcome->acts);
	json_put(members, "warnings", json_incref(outcome->warnings));
	return members;
}
