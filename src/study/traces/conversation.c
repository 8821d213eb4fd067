#include "study/traces/conversation.h"

#include "evidence/log/events.h"

/* What a message is taken to cost beyond its text, so that a flood of empty ones is capped too. */
enum { MESSAGE_COST = 256 };

struct reader {
	json_t *messages;
	json_t *task;  /* the first message, unless a model was given a prompt of its own */
	json_t *calls; /* by key_of */
	const json_t *event;
	size_t size;
};

static json_t *text_of(const json_t *object, const char *key)
{
	const json_t *text = json_object_get(object, key);

	return json_from_bytes(json_is_string(text) ? json_string_value(text) : "",
			       json_string_length(text));
}

/* Takes ownership of `text`. The message is borrowed. */
static json_t *add_message(struct reader *reader, const char *role, json_t *text)
{
	json_t *message = json_pack("{s:s, s:o, s:o}", "role", role, "text", text, "ts",
				    text_of(reader->event, "ts"));

	json_set_text(message, "agent", json_get_text(reader->event, "agent"));
	reader->size += MESSAGE_COST + json_string_length(text);
	json_push(reader->messages, message);
	return message;
}

/* Two agents' models may choose the same id. */
static char *key_of(const struct reader *reader, const char *id)
{
	return string_format("%s\n%s", json_get_text_or(reader->event, "agent", ""), id ? id : "");
}

static char *act_id(int64_t seq)
{
	return string_format("act-%lld", (long long)seq);
}

static json_t *find_call(const struct reader *reader, const char *id)
{
	OWNED(str) char *key = key_of(reader, id);

	return id ? json_object_get(reader->calls, key) : NULL;
}

static void name_call(struct reader *reader, const char *id, json_t *call)
{
	OWNED(str) char *key = key_of(reader, id);

	json_put(reader->calls, key, json_incref(call));
}

static void add_call(struct reader *reader, json_t *message, const char *id, const json_t *given)
{
	json_t *args = json_object_get(given, "args");
	json_t *call = json_pack("{s:o, s:o, s:o}", "id", json_from_text(id), "tool",
				 text_of(given, "tool"), "args",
				 json_is_object(args) ? json_incref(args) : json_object());
	OWNED(buffer) struct buffer text = { 0 };

	json_add_compact(&text, call);
	reader->size += MESSAGE_COST + text.length;
	json_push(json_object_get(message, "calls"), call);
	name_call(reader, id, call);
}

static void answer(struct reader *reader, json_t *call, json_t *text, bool ok)
{
	json_put(call, "result", json_pack("{s:b, s:O}", "ok", ok, "text", text));
	json_put(add_message(reader, "tool", text), "call", json_incref(call));
}

static void read_start(struct reader *reader)
{
	if (reader->task || !json_string_length(json_object_get(reader->event, "task")))
		return;
	reader->task = json_incref(add_message(reader, "user", text_of(reader->event, "task")));
}

/* Our own tools' results are events already. A foreign agent's show only in its next request. */
static void read_sent(struct reader *reader, const json_t *sent)
{
	const char *role = json_get_text_or(sent, "role", "user");
	json_t *call = find_call(reader, json_get_text(sent, "callId"));

	if (string_is(role, "tool") && call) {
		if (!json_object_get(call, "result"))
			answer(reader, call, text_of(sent, "text"), true);
		return;
	}
	if (string_is(role, "developer"))
		role = "system";
	if (!string_is(role, "system") && !string_is(role, "assistant"))
		role = "user";
	(void)add_message(reader, role, text_of(sent, "text"));
}

static void read_request(struct reader *reader)
{
	const json_t *sent = json_object_get(reader->event, "messages");

	if (json_array_size(reader->messages) == 1 &&
	    json_array_get(reader->messages, 0) == reader->task)
		(void)json_array_clear(reader->messages);
	if (json_string_length(json_object_get(reader->event, "system")))
		(void)add_message(reader, "system", text_of(reader->event, "system"));
	for (size_t i = 0; i < json_array_size(sent); i++)
		read_sent(reader, json_array_get(sent, i));
}

static void read_reply(struct reader *reader)
{
	const json_t *calls = json_object_get(reader->event, "toolCalls");
	const json_t *usage = json_object_get(reader->event, "usage");
	size_t reasoning_size = json_string_length(json_object_get(reader->event, "reasoning"));
	json_t *message = add_message(reader, "assistant", text_of(reader->event, "text"));

	json_set_bool(message, "fromModel", true);
	if (reasoning_size)
		json_put(message, "reasoning", text_of(reader->event, "reasoning"));
	reader->size += reasoning_size;
	if (json_is_object(usage))
		json_put(message, "usage",
			 json_pack("{s:I, s:I}", "input",
				   (json_int_t)json_get_integer(usage, "input", 0), "output",
				   (json_int_t)json_get_integer(usage, "output", 0)));
	json_put(message, "calls", json_array());
	for (size_t i = 0; i < json_array_size(calls); i++) {
		const json_t *call = json_array_get(calls, i);

		add_call(reader, message, json_get_text_or(call, "id", "call"), call);
	}
}

static void read_act(struct reader *reader)
{
	OWNED(str) char *id = act_id(json_get_integer(reader->event, "seq", 0));
	json_t *asked = find_call(reader, json_get_text(reader->event, "callId"));

	if (asked && !json_object_get(asked, "result")) {
		name_call(reader, id, asked);
		return;
	}

	json_t *message = add_message(reader, "assistant", json_from_text(""));

	json_put(message, "calls", json_array());
	add_call(reader, message, id, reader->event);
}

static void read_result(struct reader *reader)
{
	OWNED(str) char *id = act_id(json_get_integer(reader->event, "act", -1));
	json_t *call = find_call(reader, id);

	if (!call)
		return;
	answer(reader, call, text_of(reader->event, "output"),
	       json_get_bool(reader->event, "ok", true));

	json_t *result = json_object_get(call, "result");

	json_set_text(result, "code", json_get_text(reader->event, "code"));
	json_set_bool(result, "stopped", json_get_bool(reader->event, "stopped", false));
}

static void read_output(struct reader *reader)
{
	(void)add_message(reader, "output", text_of(reader->event, "text"));
}

static const struct {
	enum event_type type;
	void (*read)(struct reader *reader);
} readers[] = {
	{ EVENT_RUN_START, read_start },   { EVENT_MODEL_REQUEST, read_request },
	{ EVENT_MODEL_REPLY, read_reply }, { EVENT_ACT, read_act },
	{ EVENT_RESULT, read_result },	   { EVENT_OUTPUT, read_output },
};

static bool read_all(struct reader *reader, struct events *events, struct error *err)
{
	unsigned types = 0;

	for (size_t i = 0; i < COUNT_OF(readers); i++)
		types |= EVENT_BIT(readers[i].type);
	while (reader->size <= CONVERSATION_SIZE_MAX) {
		OWNED(json) json_t *event = NULL;

		if (!events_next_of(events, types, &event, err))
			return false;
		if (!event)
			return true;
		reader->event = event;
		for (size_t i = 0; i < COUNT_OF(readers); i++)
			if (event_type_of(event) == readers[i].type)
				readers[i].read(reader);
	}
	return error_set(err, ERR_TOO_LARGE, "its transcript is larger than %s",
			 units_format_size(CONVERSATION_SIZE_MAX).text);
}

bool conversation_read(const char *run_dir, json_t **messages, struct error *err)
{
	OWNED(events) struct events *events = NULL;
	OWNED(json) json_t *list = json_array(), *calls = json_object();
	struct reader reader = { .messages = list, .calls = calls };
	bool read = events_open(run_dir, &events, err) && read_all(&reader, events, err);

	json_decref(reader.task);
	if (read)
		*messages = MOVE(list, NULL);
	return read;
}
