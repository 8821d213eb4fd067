#include "study/traces/trace.h"

#include <signal.h>
#include <string.h>

#include "base/build.h"
#include "base/hash.h"
#include "base/text.h"
#include "evidence/log/run.h"
#include "model/conversation/message.h"
#include "model/conversation/recorded.h"
#include "world/act_kind.h"

/* Room on a line for its seq, prev, ts and type. */
#define EVENT_MEMBERS_MAX (EVENT_LINE_MAX - 1024)
#define EVENT_VALUES_MAX (JSON_RECORD_VALUE_LIMIT - 16)
#define REASON_MAX 4096

static void note_excess(struct trace *trace, const char *what)
{
	if (!trace->excess)
		trace->excess = what;
}

static void check_name(struct trace *trace, const char *name)
{
	if (strlen(name) > TRACE_NAME_MAX)
		note_excess(trace, "a name of more than 512 bytes");
}

/* Takes ownership of `members`, and gives the event's seq. */
static json_int_t add_event(struct trace *trace, enum event_type type, json_t *members)
{
	size_t seq = json_array_size(trace->events);

	if (seq < TRACE_EVENTS_MAX) {
		json_push(trace->events, json_pack("[i, o]", type, members));
	} else {
		note_excess(trace, "more than 200,000 events");
		json_decref(members);
	}
	return (json_int_t)seq;
}

struct trace trace_begin(json_t *source, const char *world, const char *model)
{
	struct trace trace = {
		.start = json_pack("{s:s, s:o, s:{s:o}, s:{s:o}, s:{}, s:o}", "workload",
				   "imported", "source", source, "world", "name",
				   json_from_text(world), "config", "model", json_from_text(model),
				   "factors", "build", build_describe()),
		.end = json_pack("{s:n, s:[], s:{}}", "outcome", "tags", "metrics"),
		.events = json_array(),
		.waiting = json_array(),
		.ids = json_object(),
	};

	check_name(&trace, world);
	check_name(&trace, model);
	(void)add_event(&trace, EVENT_RUN_START, json_incref(trace.start));
	return trace;
}

void trace_free(struct trace *trace)
{
	json_t *const owned[] = { trace->start, trace->end, trace->events, trace->waiting,
				  trace->ids };

	for (size_t i = 0; i < COUNT_OF(owned); i++)
		json_decref(owned[i]);
	conversation_free(&trace->request);
	*trace = (struct trace){ 0 };
}

void trace_set_setting(struct trace *trace, const char *name, const json_t *value)
{
	if (!value || json_is_null(value) || (json_is_object(value) && !json_object_size(value)))
		return;

	OWNED(str) char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
	size_t size = strlen(text);

	json_put(json_object_get(trace->start, "config"), name,
		 json_is_object(value) || size > TRACE_NAME_MAX
			 ? json_from_text(hash_to_hex(hash_bytes(text, size)).text)
			 : json_deep_copy(value));
}

void trace_set_factor(struct trace *trace, const char *name, const char *level)
{
	json_t *factors = json_object_get(trace->start, "factors");

	check_name(trace, name);
	check_name(trace, level);
	if (json_object_size(factors) < TRACE_NAMES_MAX)
		json_set_text(factors, name, level);
	else
		note_excess(trace, "more than 256 factors");
}

void trace_add_history(struct trace *trace, const struct message *message)
{
	json_t *text = message->parts.items->text;

	if (trace->excess)
		return;
	if (message->role == ROLE_USER && !json_object_get(trace->start, "task"))
		json_put(trace->start, "task", json_incref(text));
	messages_push(&trace->request.messages, message_copy(message));
}

static json_int_t add_request(struct trace *trace)
{
	json_t *request = json_pack(
		"{s:I, s:i, s:O}", "call", (json_int_t)++trace->replies, "attempt", 1, "model",
		json_object_get(json_object_get(trace->start, "config"), "model"));

	(void)json_object_update_new(request, conversation_to_event(&trace->request));
	conversation_free(&trace->request);
	return add_event(trace, EVENT_MODEL_REQUEST, request);
}

/* Some providers give no ids, and some repeat them. */
static char *new_id(struct trace *trace, const char *given)
{
	char *id = string_copy(given);

	for (size_t n = json_object_size(trace->ids); !*id || json_object_get(trace->ids, id);) {
		free(id);
		id = string_format("call-%zu", ++n);
	}
	json_put(trace->ids, id, json_true());
	return id;
}

void trace_add_reply(struct trace *trace, struct message *message, struct reply_usage usage)
{
	const struct model_reply reply = { .messages = { message, 1 }, .usage = usage };
	struct part_cursor at = { 0 };

	if (trace->excess)
		return;
	(void)json_array_clear(trace->waiting);
	for (struct part *call; (call = messages_next(&reply.messages, PART_CALL, &at));) {
		OWNED(str) char *given = call->id;

		call->id = new_id(trace, given);
		json_push(trace->waiting, json_pack("[s, o]", given, call_to_entry(call)));
	}
	if (json_array_size(trace->waiting) > TRACE_CALLS_MAX)
		note_excess(trace, "more than 1,024 tool calls in one message");

	json_t *event = json_pack("{s:I}", "request", add_request(trace));

	(void)json_object_update_new(event, reply_to_event(&reply));
	/* A harness's messages do not tell. */
	(void)json_object_del(event, "stop");
	if (!usage.known)
		(void)json_object_del(event, "usage");
	(void)add_event(trace, EVENT_MODEL_REPLY, event);
}

/* The place of the waiting call with this id, or else the number of them. */
static size_t find_waiting(const struct trace *trace, const char *id)
{
	size_t at = 0;

	while (at < json_array_size(trace->waiting) &&
	       !(*id && string_is(id, json_string_value(json_array_get(
					      json_array_get(trace->waiting, at), 0)))))
		at++;
	return at;
}

bool trace_awaits(const struct trace *trace, const char *id)
{
	return (*id ? find_waiting(trace, id) : 0) < json_array_size(trace->waiting);
}

static json_t *take_call(struct trace *trace, const char *id, const char *tool)
{
	size_t count = json_array_size(trace->waiting);

	if (!count) {
		OWNED(str) char *unused_id = new_id(trace, id);

		return json_pack("{s:s, s:s, s:{}}", "id", unused_id, "tool",
				 tool ? tool : TRACE_UNNAMED_TOOL, "args");
	}

	size_t at = find_waiting(trace, id) % count;
	json_t *call = json_incref(json_array_get(json_array_get(trace->waiting, at), 1));

	(void)json_array_remove(trace->waiting, at);
	return call;
}

static void add_result(struct trace *trace, const struct part *result, const char *tool)
{
	OWNED(json) json_t *call = take_call(trace, result->id, tool);
	json_t *name = json_object_get(call, "tool"), *args = json_object_get(call, "args");
	json_t *act = json_pack("{s:O, s:O, s:O}", "tool", name, "args", args, "callId",
				json_object_get(call, "id"));

	act_kind_describe(NULL, NULL, json_string_value(name), args, act);
	trace->acts++;

	json_int_t seq = add_event(trace, EVENT_ACT, act);

	(void)add_event(trace, EVENT_RESULT,
			json_pack("{s:I, s:O, s:b, s:O}", "act", seq, "tool", name, "ok",
				  !result->failed, "output", result->text));
}

/* A second result, or a late one, must not be taken for that of a call which is waiting. */
static bool answers_an_earlier_call(const struct trace *trace, const struct part *result)
{
	return json_object_get(trace->ids, result->id) &&
	       find_waiting(trace, result->id) == json_array_size(trace->waiting);
}

void trace_add_message(struct trace *trace, struct message *message, const char *tool)
{
	if (trace->excess)
		return;
	if (message->role == ROLE_ASSISTANT)
		trace_add_reply(trace, message, (struct reply_usage){ 0 });
	else if (message->role == ROLE_TOOL &&
		 !answers_an_earlier_call(trace, message->parts.items))
		add_result(trace, message->parts.items, tool);
	else
		trace_add_history(trace, message);
}

static void flush_prompts(struct trace *trace)
{
	if (trace->request.messages.count)
		(void)add_request(trace);
}

void trace_add_output(struct trace *trace, json_t *text)
{
	flush_prompts(trace);
	(void)add_event(trace, EVENT_OUTPUT,
			json_pack("{s:s, s:O}", "stream", "stdout", "text", text));
}

void trace_add_metric(struct trace *trace, const char *name, json_t *value)
{
	json_t *metrics = json_object_get(trace->end, "metrics");
	json_t *check = json_pack("{s:o}", "name", json_from_text(name));

	check_name(trace, name);
	if (json_object_size(metrics) >= TRACE_NAMES_MAX)
		note_excess(trace, "more than 256 scores");
	flush_prompts(trace);
	json_put(metrics, name, value);
	json_put(check, "passed",
		 json_is_number(value) ? json_boolean(json_number_value(value) != 0) : value);
	if (json_is_number(value))
		json_put(check, "value", json_incref(value));
	if (json_is_null(value))
		json_set_text(check, "error", "the trace gives no verdict");
	(void)add_event(trace, EVENT_CHECK, check);
}

void trace_set_harness_score(struct trace *trace, const char *name, double score)
{
	if (!json_object_get(trace->end, "harnessScores"))
		json_put(trace->end, "harnessScores", json_object());
	check_name(trace, name);
	json_put(json_object_get(trace->end, "harnessScores"), name, json_real(score));
}

bool trace_end(struct trace *trace, enum outcome outcome, const char *reason, struct error *err)
{
	OWNED(buffer) struct buffer line = { 0 };

	flush_prompts(trace);
	json_set_text(trace->end, "outcome", outcome_name(outcome));
	if (reason)
		json_put(trace->end, "reason",
			 json_from_bytes(reason,
					 text_prefix_bytes(reason, strlen(reason), REASON_MAX)));
	json_set_integer(trace->end, "acts", trace->acts);
	(void)add_event(trace, EVENT_RUN_END, json_incref(trace->end));
	for (size_t i = 0; i < json_array_size(trace->events) && !trace->excess; i++) {
		buffer_truncate(&line, 0);
		json_add_compact(&line, json_array_get(trace->events, i));
		trace->size += line.length;
		if (line.length > EVENT_MEMBERS_MAX)
			note_excess(trace, "a message of more than 16 MiB");
		if (line.length > EVENT_VALUES_MAX &&
		    json_count_values(line.data, line.length) > EVENT_VALUES_MAX)
			note_excess(trace, "a message of more than 2,000,000 values");
	}
	return !trace->excess || error_set(err, ERR_TOO_LARGE, "the trace has %s", trace->excess);
}

static bool write_events(const json_t *events, const char *runs_dir, struct run **run,
			 struct error *err)
{
	if (!run_create(runs_dir, run, err))
		return false;
	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *event = json_array_get(events, i);

		if (!run_record(*run, (enum event_type)json_integer_value(json_array_get(event, 0)),
				json_array_get(event, 1), NULL, err))
			return false;
	}
	return true;
}

bool trace_write_all(const json_t *batch, const char *runs_dir, struct error *err)
{
	size_t count = json_array_size(batch);
	OWNED(memory) struct run **runs = memory_new(count + 1, sizeof(struct run *));
	bool written = true;
	sigset_t all, before;

	(void)sigfillset(&all);
	(void)sigprocmask(SIG_BLOCK, &all, &before);
	for (size_t i = 0; i < count && written; i++)
		written = write_events(json_array_get(batch, i), runs_dir, &runs[i], err);
	written = written && run_seal_many(runs, count, err);
	for (size_t i = 0; i < count; i++)
		run_close(runs[i]);
	(void)sigprocmask(SIG_SETMASK, &before, NULL);
	return written;
}
