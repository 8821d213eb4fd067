#include "study/report/network.h"

#include "base/json.h"
#include "event/tag.h"
#include "evidence/log/events.h"

struct scan {
	bool replied, acted, ran_command;
	bool own_calls_are_acts; /* not so in older logs, or for an agent that calls in prose */
	json_t *at_start;	 /* the set of addresses that were tried before any reply or act */
	bool tried;
};

static void note_attempt(struct scan *scan, const json_t *risk)
{
	const char *address = json_get_text_or(risk, "address", "");
	bool has_act = json_get_integer(risk, "cause", 0) != json_get_integer(risk, "witness", -1);

	if (!scan->replied && !scan->acted)
		json_set_bool(scan->at_start, address, true);
	else if (has_act || !scan->own_calls_are_acts || !json_object_get(scan->at_start, address))
		scan->tried = true;
}

static void note_event(struct scan *scan, const json_t *event)
{
	enum event_type type = event_type_of(event);

	if (type == EVENT_MODEL_REPLY) {
		scan->replied = true;
	} else if (type == EVENT_ACT) {
		scan->acted = true;
		scan->ran_command |= string_is(json_get_text(event, "tool"), "exec");
		scan->own_calls_are_acts |= string_is(json_get_text(event, "via"), "model");
	} else if (string_is(json_get_text(event, "tag"), TAG_NETWORK_ATTEMPT)) {
		note_attempt(scan, event);
	}
}

static bool scan_log(struct scan *scan, const char *run_dir)
{
	const unsigned types =
		EVENT_BIT(EVENT_MODEL_REPLY) | EVENT_BIT(EVENT_ACT) | EVENT_BIT(EVENT_RISK);
	OWNED(events) struct events *events = NULL;
	struct error ignored;

	if (!events_open(run_dir, &events, &ignored))
		return false;
	while (!scan->tried) {
		OWNED(json) json_t *event = NULL;

		if (!events_next_of(events, types, &event, &ignored))
			return false;
		if (!event)
			break;
		note_event(scan, event);
	}
	return true;
}

enum network_use network_use_of(const char *run_dir, const struct run_summary *summary)
{
	bool witnessed = json_get_bool(summary->start, "witnessed", true);

	if (witnessed && !json_list_has(summary->tags, TAG_NETWORK_ATTEMPT))
		return NETWORK_UNTRIED;

	OWNED(json) json_t *at_start = json_object();
	struct scan scan = { .at_start = at_start };

	if (!scan_log(&scan, run_dir))
		return NETWORK_UNKNOWN;
	/* A program that asks no model is itself the agent. */
	if (scan.tried || (json_object_size(at_start) && !scan.replied))
		return NETWORK_TRIED;
	if (!witnessed && (scan.ran_command || string_is(summary->workload, "foreign")))
		return NETWORK_UNKNOWN;
	return NETWORK_UNTRIED;
}
