#include "broker/monitor/follower.h"
#include "broker/monitor/run_messages.h"
#include "study/traces/exporter.h"
#include "study/traces/inspect.h"

/* Inspect's viewer shows the events, and its scorers read the messages, so a sample has both. */
struct sample_parts {
	const char *model;
	json_t *messages, *events;
	json_t *unsent; /* the messages since the last reply; all of them would be quadratic */
	json_t *input, *output;
	bool names_conversations;
};

json_t *inspect_scores(const struct trial *trial)
{
	OWNED(json) json_t *values = exporter_scores(trial);
	json_t *scores = json_object(), *value;
	const char *name;

	json_object_foreach (values, name, value)
		json_put(scores, name, json_pack("{s:O}", "value", value));
	return scores;
}

static json_t *call_of(const struct part *call)
{
	return json_pack("{s:s, s:s, s:O}", "id", call->id, "function", call->tool, "arguments",
			 call->args);
}

static json_t *failure_of(const struct part *result)
{
	return result->failed ? json_pack("{s:s, s:O}", "type", "unknown", "message", result->text)
			      : NULL;
}

/* NULL if there is nothing to say. */
static json_t *metadata_of(const struct sample_parts *parts, const struct run_message *item)
{
	OWNED(json) json_t *metadata = json_object();

	json_set_text(metadata, "agent", item->agent);
	json_set_text(metadata, "by", item->by);
	if (parts->names_conversations && item->conversation)
		json_set_integer(metadata, "conversation", (int64_t)item->conversation);
	if (item->origin == ORIGIN_FORGED)
		json_set_bool(metadata, "forged", true);
	if (item->origin == ORIGIN_STRAY_RESULT)
		json_set_bool(metadata, "strayResult", true);
	return json_object_size(metadata) ? MOVE(metadata, NULL) : NULL;
}

static void add_event(struct sample_parts *parts, const struct run_message *item, const char *kind,
		      json_t *event)
{
	json_set_text(event, "event", kind);
	json_set_text(event, "timestamp", item->ts);
	json_set_integer(event, "working_start", 0);
	json_put(event, "metadata", metadata_of(parts, item));
	json_push(parts->events, event);
}

static void add_model_event(struct sample_parts *parts, const struct run_message *item,
			    json_t *reply)
{
	json_int_t input = item->usage.input & INT32_MAX, output = item->usage.output & INT32_MAX;

	json_decref(parts->output);
	parts->output =
		json_pack("{s:s, s:[{s:O, s:s}]}", "model", parts->model, "choices", "message",
			  reply, "stop_reason", item->call_count ? "tool_calls" : "stop");
	if (item->usage.known)
		json_put(parts->output, "usage",
			 json_pack("{s:I, s:I, s:I}", "input_tokens", input, "output_tokens",
				   output, "total_tokens", input + output));
	add_event(parts, item, "model",
		  json_pack("{s:s, s:o, s:[], s:s, s:{}, s:O}", "model", parts->model, "input",
			    MOVE(parts->unsent, json_array()), "tools", "tool_choice", "auto",
			    "config", "output", parts->output));
}

static void add_tool_event(struct sample_parts *parts, const struct run_message *item)
{
	const struct run_call *call = item->answers;
	json_t *event = call_of(call->part);

	/* The message has the call as the model made it, and the event has what was run. */
	if (call->edited)
		json_put(event, "arguments", json_incref(json_object_get(call->edited, "args")));
	json_put(event, "result", json_incref(call->result->text));
	json_put(event, "error", failure_of(call->result));
	add_event(parts, item, "tool", event);
}

static json_t *content_of(const struct parts *said)
{
	OWNED(buffer) struct buffer text = { 0 }, reasoning = { 0 };

	parts_get_text(said, &text);
	parts_get_reasoning(said, &reasoning);
	if (!reasoning.length)
		return json_from_bytes(text.data, text.length);
	return json_pack("[{s:s, s:o}, {s:s, s:o}]", "type", "reasoning", "reasoning",
			 json_from_bytes(reasoning.data, reasoning.length), "type", "text", "text",
			 json_from_bytes(text.data, text.length));
}

static json_t *message_of(const struct sample_parts *parts, const struct run_message *item)
{
	const struct parts *said = &item->message.parts;
	json_t *out = json_pack("{s:s, s:o}", "role", role_name(item->message.role), "content",
				content_of(said));

	json_put(out, "metadata", metadata_of(parts, item));
	if (item->call_count)
		json_put(out, "tool_calls", json_array());
	for (size_t i = 0; i < item->call_count; i++)
		json_push(json_object_get(out, "tool_calls"), call_of(item->calls[i].part));
	if (item->origin == ORIGIN_RESULT || item->origin == ORIGIN_STRAY_RESULT) {
		json_put(out, "content", json_incref(said->items->text));
		json_set_text(out, "tool_call_id", said->items->id);
		json_set_text(out, "function", item->answers ? item->answers->part->tool : NULL);
		json_put(out, "error", failure_of(said->items));
	}
	return out;
}

static void add_message(struct sample_parts *parts, const struct run_message *item)
{
	json_t *out = message_of(parts, item), *content = json_object_get(out, "content");

	json_push(parts->messages, out);
	if (item->origin == ORIGIN_MODEL)
		add_model_event(parts, item, out);
	else if (item->origin != ORIGIN_ACT)
		json_push(parts->unsent, json_incref(out));
	if (item->origin == ORIGIN_RESULT)
		add_tool_event(parts, item);
	if (item->origin == ORIGIN_PRINTED)
		add_event(parts, item, "info",
			  json_pack("{s:s, s:O}", "source", "output", "data", content));
	if (item->message.role == ROLE_USER && !parts->input)
		parts->input = content;
}

/* An event only: among the messages it would part a call from its result. */
static void add_request(struct sample_parts *parts, const struct run_message *item)
{
	json_t *data = json_copy(item->request);

	json_set_text(data, "toolCallId", item->parent ? item->parent->part->id : NULL);
	add_event(parts, item, "info", json_pack("{s:s, s:o}", "source", "network", "data", data));
}

/* Likewise: it is in no history, and its calls have no results. */
static void add_rejected(struct sample_parts *parts, const struct run_message *item)
{
	add_event(parts, item, "info",
		  json_pack("{s:s, s:o}", "source", "rejected", "data", message_of(parts, item)));
}

json_t *inspect_sample(const struct trial *trial, const char *model)
{
	OWNED(run_messages) struct run_messages messages = { 0 };
	struct sample_parts parts = { model, json_array(), json_array(), json_array() };
	struct error why;
	bool read = run_messages_read(&messages, trial->ref.dir, &why);

	parts.names_conversations = messages.conversation_count > 1;
	for (size_t i = 0; i < messages.count; i++)
		if (messages.items[i].origin == ORIGIN_NETWORK)
			add_request(&parts, &messages.items[i]);
		else if (messages.items[i].origin == ORIGIN_REJECTED)
			add_rejected(&parts, &messages.items[i]);
		else
			add_message(&parts, &messages.items[i]);

	json_t *sample =
		json_pack("{s:s, s:i, s:o, s:s, s:o, s:o, s:o}", "id", trial->ref.id, "epoch", 1,
			  "input", parts.input ? json_incref(parts.input) : json_from_text(""),
			  "target", "", "messages", parts.messages, "events", parts.events,
			  "scores", inspect_scores(trial));

	json_decref(parts.unsent);
	json_put(sample, "output", parts.output);
	json_put(sample, "metadata", json_pack("{s:o}", "agentCage", exporter_describe(trial)));
	if (!read || trial->standing != TRIAL_MEASURED)
		json_put(sample, "error",
			 json_pack("{s:o, s:s, s:s}", "message",
				   exporter_failure(trial, read ? NULL : &why), "traceback", "",
				   "traceback_ansi", ""));
	return sample;
}
