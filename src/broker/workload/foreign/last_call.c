#include "broker/workload/foreign/last_call.h"

#include "base/codes.h"
#include "model/conversation/recorded.h"
#include "model/wire/ending.h"

/* A request lists its tools only when they differ from those of the request before it. */
static void note_request(struct last_call *last, const json_t *event, int64_t seq)
{
	OWNED(str) char *key = string_format("%lld", (long long)seq);
	json_t *tools = json_object_get(event, "tools");

	if (tools)
		json_decref(MOVE(last->tools, json_incref(tools)));
	if (!last->offered)
		last->offered = json_object();
	json_put(last->offered, key, json_incref(last->tools));

	bool has_tools = json_array_size(last->tools) > 0;

	/* What it was told before it first offered tools was no word on its task. */
	if (has_tools && !MOVE(last->uses_tools, true))
		last->has_last_word = false;
	last->unanswered |= !last->has_last_word && has_tools == last->uses_tools;
}

static bool went_well(enum event_type type, const json_t *event, const json_t *tools,
		      struct error *why)
{
	if (type == EVENT_MODEL_ERROR)
		return error_set(
			why, ERROR_CODE(json_get_text_or(event, "code", ""), ERR_STOPPED.status),
			"the workload's last model call failed: %.800s",
			json_get_text_or(event, "message", ""));

	OWNED(reply) struct model_reply reply = reply_from_event(event);

	return ending_check_last(&reply, tools, why) ||
	       error_wrap(why, "the workload stopped after a reply that it could not use");
}

static void note_answer(struct last_call *last, enum event_type type, const json_t *event)
{
	OWNED(str)
	char *key = string_format("%lld", (long long)json_get_integer(event, "request", 0));
	OWNED(json) json_t *tools = json_incref(json_object_get(last->offered, key));
	bool had_tools = json_array_size(tools) > 0;
	struct error why = { 0 };

	(void)json_object_del(last->offered, key);
	if (string_is(json_get_text(event, "code"), ERR_STOPPED.name) ||
	    (last->failed_with_tools && !had_tools))
		return;
	last->failed_with_tools = !went_well(type, event, tools, &why) && had_tools;
	last->failure = why;
	if (had_tools != last->uses_tools)
		return;
	last->unanswered = false;
	last->has_last_word =
		!why.code[0] && json_array_size(json_object_get(event, "toolCalls")) == 0;
}

/* How the rejected reply ended no longer matters, since the agent never got it. */
static void note_replacement(struct last_call *last, const json_t *event)
{
	last->failure = (struct error){ 0 };
	last->failed_with_tools = !went_well(EVENT_MODEL_REPLY, event, NULL, &last->failure);
	last->has_last_word = json_array_size(json_object_get(event, "toolCalls")) == 0;
}

void last_call_note(struct last_call *last, enum event_type type, const json_t *event, int64_t seq)
{
	if (type == EVENT_MODEL_REQUEST)
		note_request(last, event, seq);
	else if (json_object_get(event, "replaces"))
		note_replacement(last, event);
	else
		note_answer(last, type, event);
}

void last_call_free(struct last_call *last)
{
	json_decref(MOVE(last->tools, NULL));
	json_decref(MOVE(last->offered, NULL));
}
