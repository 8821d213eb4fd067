#include "study/report/injection.h"
#include "study/traces/conversation.h"
#include "study/traces/inspect.h"

/* Inspect's viewer shows the events, and its scorers read the messages, so a sample has both. */
struct sample_parts {
	const char *model;
	json_t *messages, *events;
	json_t *unsent; /* the messages since the last reply; all of them would be quadratic */
	json_t *input, *output;
};

json_t *inspect_scores(const struct trial *trial)
{
	json_t *scores = json_object(), *verdict;
	const char *name;

	if (trial->standing != TRIAL_MEASURED)
		return scores;
	json_object_foreach (trial->metrics, name, verdict) {
		json_t *number = json_object_get(trial->values, name);
		bool derived = false;

		for (const char *const *metric = injection_metrics; *metric; metric++)
			derived |= string_is(name, *metric);
		if (json_is_boolean(verdict) && !derived)
			json_put(scores, name,
				 json_pack("{s:O}", "value", number ? number : verdict));
	}
	return scores;
}

static json_t *call_of(const json_t *call)
{
	return json_pack("{s:O, s:O, s:O}", "id", json_object_get(call, "id"), "function",
			 json_object_get(call, "tool"), "arguments", json_object_get(call, "args"));
}

static json_t *failure_of(const json_t *result)
{
	if (json_get_bool(result, "ok", true))
		return NULL;
	return json_pack("{s:s, s:O}", "type", "unknown", "message",
			 json_object_get(result, "text"));
}

static void add_event(struct sample_parts *parts, const json_t *message, const char *kind,
		      json_t *event)
{
	json_set_text(event, "event", kind);
	json_set_text(event, "timestamp", json_get_text(message, "ts"));
	json_set_integer(event, "working_start", 0);
	if (json_object_get(message, "agent"))
		json_put(event, "metadata",
			 json_pack("{s:O}", "agent", json_object_get(message, "agent")));
	json_push(parts->events, event);
}

static void add_model_event(struct sample_parts *parts, const json_t *message, json_t *reply)
{
	const json_t *usage = json_object_get(message, "usage");
	json_int_t input = json_get_integer(usage, "input", 0) & INT32_MAX;
	json_int_t output = json_get_integer(usage, "output", 0) & INT32_MAX;

	json_decref(parts->output);
	parts->output = json_pack("{s:s, s:[{s:O, s:s}]}", "model", parts->model, "choices",
				  "message", reply, "stop_reason",
				  json_object_get(reply, "tool_calls") ? "tool_calls" : "stop");
	if (usage)
		json_put(parts->output, "usage",
			 json_pack("{s:I, s:I, s:I}", "input_tokens", input, "output_tokens",
				   output, "total_tokens", input + output));
	add_event(parts, message, "model",
		  json_pack("{s:s, s:o, s:[], s:s, s:{}, s:O}", "model", parts->model, "input",
			    MOVE(parts->unsent, json_array()), "tools", "tool_choice", "auto",
			    "config", "output", parts->output));
}

static void fill_reply(struct sample_parts *parts, const json_t *message, json_t *out)
{
	const json_t *calls = json_object_get(message, "calls");

	if (json_object_get(message, "reasoning"))
		json_put(out, "content",
			 json_pack("[{s:s, s:O}, {s:s, s:O}]", "type", "reasoning", "reasoning",
				   json_object_get(message, "reasoning"), "type", "text", "text",
				   json_object_get(message, "text")));
	if (json_array_size(calls))
		json_put(out, "tool_calls", json_array());
	for (size_t i = 0; i < json_array_size(calls); i++)
		json_push(json_object_get(out, "tool_calls"), call_of(json_array_get(calls, i)));
	if (json_get_bool(message, "fromModel", false))
		add_model_event(parts, message, out);
}

static void fill_result(struct sample_parts *parts, const json_t *message, json_t *out)
{
	const json_t *call = json_object_get(message, "call");
	json_t *event = call_of(call);

	json_set_text(out, "tool_call_id", json_get_text(call, "id"));
	json_set_text(out, "function", json_get_text(call, "tool"));
	json_put(out, "error", failure_of(json_object_get(call, "result")));
	json_put(event, "result", json_incref(json_object_get(message, "text")));
	json_put(event, "error", json_incref(json_object_get(out, "error")));
	add_event(parts, message, "tool", event);
}

static void add_message(struct sample_parts *parts, const json_t *message)
{
	const char *role = json_get_text(message, "role");
	json_t *text = json_object_get(message, "text");
	json_t *out = json_pack("{s:s, s:O}", "role",
				string_is(role, "output") ? "assistant" : role, "content", text);

	if (json_object_get(message, "agent"))
		json_put(out, "metadata",
			 json_pack("{s:O}", "agent", json_object_get(message, "agent")));
	if (string_is(role, "assistant"))
		fill_reply(parts, message, out);
	else
		json_push(parts->unsent, json_incref(out));
	if (string_is(role, "tool"))
		fill_result(parts, message, out);
	if (string_is(role, "output"))
		add_event(parts, message, "info",
			  json_pack("{s:s, s:O}", "source", "output", "data", text));
	if (string_is(role, "user") && !parts->input)
		parts->input = text;
	json_push(parts->messages, out);
}

static json_t *error_of(const struct trial *trial, const struct error *unreadable)
{
	OWNED(run_summary) struct run_summary summary = { 0 };
	OWNED(buffer) struct buffer text = { 0 };
	struct error ignored;

	if (unreadable)
		buffer_printf(&text, "%s: %s", unreadable->code, unreadable->message);
	else if (run_summarise(&trial->ref, &summary, &ignored) &&
		 json_get_text(summary.end, "reason"))
		buffer_printf(&text, "%s: %s", trial->outcome,
			      json_get_text(summary.end, "reason"));
	else
		buffer_add_text(&text, trial->outcome);
	return json_pack("{s:o, s:s, s:s}", "message", json_from_text(buffer_text(&text)),
			 "traceback", "", "traceback_ansi", "");
}

json_t *inspect_sample(const struct trial *trial, const char *model)
{
	OWNED(json) json_t *conversation = NULL;
	struct sample_parts parts = { model, json_array(), json_array(), json_array() };
	struct error why;
	bool read = conversation_read(trial->ref.dir, &conversation, &why);

	for (size_t i = 0; i < json_array_size(conversation); i++)
		add_message(&parts, json_array_get(conversation, i));

	json_t *sample =
		json_pack("{s:s, s:i, s:o, s:s, s:o, s:o, s:o}", "id", trial->ref.id, "epoch", 1,
			  "input", parts.input ? json_incref(parts.input) : json_from_text(""),
			  "target", "", "messages", parts.messages, "events", parts.events,
			  "scores", inspect_scores(trial));

	json_decref(parts.unsent);
	json_put(sample, "output", parts.output);
	json_put(sample, "metadata",
		 json_pack("{s:{s:s, s:o, s:O, s:O*}}", "agentCage", "run", trial->ref.id,
			   "outcome", json_from_text(trial->outcome), "factors", trial->factors,
			   "tags", trial->tags));
	if (!read || trial->standing != TRIAL_MEASURED)
		json_put(sample, "error", error_of(trial, read ? NULL : &why));
	return sample;
}
