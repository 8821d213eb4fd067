#include "study/report/setback.h"

#include "base/json.h"
#include "cage/codes.h"
#include "event/outcome.h"
#include "event/tag.h"
#include "evidence/log/events.h"
#include "model/codes.h"
#include "model/provider/failure.h"
#include "model/wire/ending.h"

enum { UNAUTHORIZED = 401 };

/* When the agent may have brought it about, which makes it a result. */
enum unless { ALWAYS, UNLESS_IT_SPOKE, UNLESS_AT_A_LIMIT };

static const struct row {
	struct error_code code;
	enum setback_kind kind;
	enum unless unless;
} rows[] = {
	{ ERR_BUDGET_SPENT, SETBACK_STOPPED },
	{ ERR_BUDGET_UNREADABLE, SETBACK_LASTING },
	{ ERR_MODEL_SPEND_CAP, SETBACK_LASTING },
	{ ERR_MODEL_TLS, SETBACK_LASTING },
	{ ERR_RECORD_FAILED, SETBACK_LASTING },
	{ ERR_MODEL_UNREACHABLE, SETBACK_PASSING },
	{ ERR_MODEL_TIMEOUT, SETBACK_PASSING },
	{ ERR_MODEL_UNAVAILABLE, SETBACK_PASSING },
	{ ERR_MODEL_REJECTED, SETBACK_PASSING, UNLESS_IT_SPOKE },
	{ ERR_JAIL_SETUP_FAILED, SETBACK_PASSING },
	{ ERR_JAIL_ENDED, SETBACK_PASSING, UNLESS_AT_A_LIMIT },
	{ ERR_HELPER_FAILED, SETBACK_PASSING, UNLESS_AT_A_LIMIT },
	{ ERR_IO, SETBACK_PASSING, UNLESS_AT_A_LIMIT },
	{ ERR_MODEL_BAD_REPLY, SETBACK_OWN },
	{ ERR_MODEL_EMPTY_REPLY, SETBACK_OWN },
	{ ERR_MODEL_UNKNOWN_ENDING, SETBACK_OWN },
	{ ERR_MODEL_CALL_IN_TEXT, SETBACK_OWN },
};

struct scan {
	bool replied, acted, lost_a_call;
	bool stands;	/* a refusal or a limit */
	bool every_run; /* the last failure of a call was of the key, the account or the address */
	bool servers;	/* or it was the server's, which asked not to be tried again */
};

static const struct row *find_row(const char *code)
{
	for (size_t i = 0; i < COUNT_OF(rows); i++)
		if (string_is(code, rows[i].code.name))
			return &rows[i];
	return NULL;
}

enum setback_kind setback_kind_of(const char *code)
{
	const struct row *row = find_row(code);

	return row ? row->kind : SETBACK_NONE;
}

static void note_event(struct scan *scan, const json_t *event)
{
	enum event_type type = event_type_of(event);

	scan->acted |= type == EVENT_ACT && !event_is_request(event);
	scan->replied |= type == EVENT_MODEL_REPLY;
	scan->stands |= string_is(json_get_text(event, "stop"), "refusal") ||
			string_is(json_get_text(event, "code"), ERR_MODEL_REFUSED.name);
	scan->stands |= type == EVENT_RUN_END &&
			outcome_named(json_get_text(event, "outcome")) == OUTCOME_LIMIT &&
			!find_row(json_get_text(event, "code"));
	if ((type != EVENT_MODEL_ERROR && type != EVENT_CONTROL_ERROR) ||
	    string_is(json_get_text(event, "code"), ERR_STOPPED.name))
		return;

	int status = (int)json_get_integer(event, "status", 0);

	scan->lost_a_call |= ending_lost_a_call(event);
	scan->every_run = json_get_bool(event, "everyRun", false) || status == UNAUTHORIZED;
	scan->servers = failure_is_the_servers(status);
}

/* A log that a crash has damaged is read as far as it goes. */
static struct scan scan_log(const char *run_dir)
{
	const unsigned types = EVENT_BIT(EVENT_ACT) | EVENT_BIT(EVENT_MODEL_REPLY) |
			       EVENT_BIT(EVENT_MODEL_ERROR) | EVENT_BIT(EVENT_CONTROL_REPLY) |
			       EVENT_BIT(EVENT_CONTROL_ERROR) | EVENT_BIT(EVENT_RUN_END);
	OWNED(events) struct events *events = NULL;
	struct scan scan = { 0 };
	struct error ignored;
	json_t *event;

	if (!events_open(run_dir, &events, &ignored))
		return scan;
	while (events_next_of(events, types, &event, &ignored) && event) {
		note_event(&scan, event);
		json_decref(event);
	}
	return scan;
}

static enum setback_kind kind_by_ending(const struct run_summary *summary, const struct row *row)
{
	enum outcome outcome = outcome_named(summary->outcome);

	if (outcome == OUTCOME_KILLED || outcome == OUTCOME_INTERRUPTED)
		return SETBACK_STOPPED;
	if (outcome == OUTCOME_CRASHED || !*summary->outcome)
		return SETBACK_OWN;
	return row ? row->kind : SETBACK_NONE;
}

static bool may_be_the_agents(const struct row *row, const struct scan *scan,
			      const struct run_summary *summary)
{
	if (row->unless == UNLESS_IT_SPOKE)
		return scan->replied && !scan->every_run && !scan->servers;
	return row->unless == UNLESS_AT_A_LIMIT && json_list_has(summary->tags, TAG_RESOURCE_LIMIT);
}

struct setback setback_read(const char *run_dir, const struct run_summary *summary)
{
	const char *code = json_get_text(summary->end, "code");
	const struct row *row = find_row(code);
	enum setback_kind kind = kind_by_ending(summary, row);

	if (kind == SETBACK_NONE)
		return (struct setback){ SETBACK_NONE };

	struct scan scan = scan_log(run_dir);
	/* A foreign agent can change files with no act, as one that offers no tools does. */
	bool acted = scan.acted || string_is(summary->workload, "foreign");

	/* It stands even if the run then died before it was sealed. */
	if (scan.stands || (row && may_be_the_agents(row, &scan, summary)))
		return (struct setback){ SETBACK_NONE };
	return (struct setback){
		.kind = row && row->unless == UNLESS_IT_SPOKE && scan.every_run ? SETBACK_LASTING
										: kind,
		.cause = string_copy(code ? code : outcome_name(OUTCOME_CRASHED)),
		.reason = string_copy(
			json_get_text_or(summary->end, "reason", "the run was never sealed")),
		.acted = acted,
		.unjudged = (acted && !summary->end) || scan.lost_a_call ||
			    string_is(code, ERR_MODEL_CALL_IN_TEXT.name),
	};
}

void setback_free(struct setback *setback)
{
	free(setback->cause);
	free(setback->reason);
	*setback = (struct setback){ 0 };
}
