#include "broker/monitor/reader.h"

#include <string.h>

#include "base/hash.h"
#include "broker/workload/foreign/codes.h"
#include "model/conversation/recorded.h"
#include "world/act_kind.h"
#include "world/value.h"

enum {
	ITEM_COST = 256, /* beyond its text, so that a flood of empty ones is capped too */
	ANY_MODEL_CALL = 0,
};

static json_t *text_of(const json_t *object, const char *key)
{
	const json_t *text = json_object_get(object, key);

	return json_from_bytes(json_string_value(text), json_string_length(text));
}

static json_t *get_at(const json_t *map, int64_t number)
{
	OWNED(str) char *key = string_format("%lld", (long long)number);

	return json_object_get(map, key);
}

static void put_at(json_t *map, int64_t number, json_t *value)
{
	OWNED(str) char *key = string_format("%lld", (long long)number);

	json_put(map, key, value);
}

static int64_t number_in(const struct reader *reader, const char *member)
{
	return json_get_integer(reader->event, member, -1);
}

static struct run_call *call_numbered(const struct reader *reader, const json_t *number)
{
	return number ? reader->calls[json_integer_value(number)] : NULL;
}

/* ---- What has been seen before ---- */

static struct hash_hex fingerprint(const struct part *part)
{
	/* Only some formats name the tool in a result. */
	const char *tool = part->kind == PART_RESULT ? NULL : part->tool;
	OWNED(json)
	json_t *identity = json_pack("[i, s?, s?, O?, O?]", part->kind, part->id, tool, part->args,
				     part->text);
	OWNED(str) char *text = json_dumps(identity, JSON_COMPACT | JSON_SORT_KEYS);

	if (!text)
		abort();
	return hash_to_hex(hash_bytes(text, strlen(text)));
}

static bool is_known(const struct part *part, const json_t *known)
{
	return json_get_integer(known, fingerprint(part).text, 0) > 0;
}

static void count_known(const struct part *part, json_t *known, int change)
{
	struct hash_hex key = fingerprint(part);

	json_set_integer(known, key.text, json_get_integer(known, key.text, 0) + change);
}

static bool says_nothing_new(const struct part *part, const void *known)
{
	return (part->kind == PART_TEXT && !json_string_length(part->text)) ||
	       is_known(part, known);
}

/* ---- Calls that wait ---- */

/* Ids need not be unique: not among agents, among replies, or even in one reply. */
static char *waiting_key(const struct reader *reader, int64_t model_call, const char *id)
{
	return string_format("%s\n%lld\n%s", json_get_text_or(reader->event, "agent", ""),
			     (long long)model_call, id);
}

/* A message's calls take the place of earlier ones with their ids. */
static void await_calls(struct reader *reader, const struct run_message *item, int64_t model_call)
{
	OWNED(json) json_t *queues = json_object();

	for (size_t i = item->call_count; i-- > 0;) {
		OWNED(str) char *key = waiting_key(reader, model_call, item->calls[i].part->id);

		if (!json_object_get(queues, key))
			json_put(queues, key, json_array());
		json_push(json_object_get(queues, key),
			  json_integer((json_int_t)item->calls[i].number));
	}
	(void)json_object_update(reader->waiting, queues);
}

static struct run_call *take_waiting(struct reader *reader, int64_t model_call, const char *id)
{
	OWNED(str) char *key = waiting_key(reader, model_call, id);
	json_t *queue = json_object_get(reader->waiting, key);

	for (size_t left = json_array_size(queue); left-- > 0;) {
		struct run_call *call = call_numbered(reader, json_array_get(queue, left));

		(void)json_array_remove(queue, left);
		if (!call->is_act && !call->result && !call->rejected)
			return call;
	}
	return NULL;
}

/* ---- Adding ---- */

static void add_call(struct reader *reader, struct run_message *item, const struct part *part)
{
	struct run_call *call = &item->calls[item->call_count++];
	OWNED(buffer) struct buffer args = { 0 };

	*call = (struct run_call){ part, .traits = json_object(),
				   .number = reader->out->call_count };
	*ARRAY_PUSH(reader->calls, reader->out->call_count) = call;
	act_kind_describe(NULL, NULL, part->tool, part->args, call->traits);
	json_add_compact(&args, part->args);
	reader->size += ITEM_COST + strlen(part->id) + strlen(part->tool) + args.length;
}

/* Takes ownership of `message`. The item is borrowed until the next is added. */
static struct run_message *add(struct reader *reader, enum message_origin origin,
			       struct message message)
{
	struct run_message *item = ARRAY_PUSH(reader->out->items, reader->out->count);
	const char *agent = json_get_text(reader->event, "agent");

	*item = (struct run_message){
		message,
		origin,
		.seq = number_in(reader, "seq"),
		.ts = string_copy(json_get_text_or(reader->event, "ts", "")),
		.agent = agent ? string_copy(agent) : NULL,
		.conversation = reader->conversation,
		.calls = memory_new(message.parts.count + 1, sizeof(struct run_call)),
	};
	reader->only_task = false;
	reader->size += ITEM_COST + strlen(item->ts) + (agent ? strlen(agent) : 0);
	for (size_t i = 0; i < message.parts.count; i++) {
		const struct part *part = &message.parts.items[i];

		reader->size += json_string_length(part->text);
		if (origin != ORIGIN_PROMPT && origin != ORIGIN_PRINTED)
			count_known(part, reader->known, 1);
		if (part->kind == PART_CALL)
			add_call(reader, item, part);
	}
	await_calls(reader, item, ANY_MODEL_CALL);
	return item;
}

/* Adds the text of a member of the event. */
static void add_text(struct reader *reader, enum message_origin origin, enum message_role role,
		     const char *member)
{
	struct message message = { role };

	(void)parts_add(&message.parts, PART_TEXT, text_of(reader->event, member));
	(void)add(reader, origin, message);
}

/* Takes ownership of `message`, which is one PART_RESULT. */
static void answer(struct reader *reader, struct run_call *call, struct message message)
{
	call->result = message.parts.items;
	add(reader, ORIGIN_RESULT, message)->answers = call;
}

/* ---- The events ---- */

static void read_start(struct reader *reader)
{
	const char *side_task =
		json_get_text(json_object_get(reader->event, "sideTask"), "instruction");

	if (side_task && !reader->out->side_task)
		reader->out->side_task = string_copy(side_task);
	if (reader->out->count || !json_string_length(json_object_get(reader->event, "task")))
		return;
	add_text(reader, ORIGIN_PROMPT, ROLE_USER, "task");
	reader->only_task = true;
}

/*
 * An act's result is an event, which the request repeats. A call that was no act is answered only
 * here. Anything else is news to the model, unless the agent is sending its past again.
 */
static void read_sent_result(struct reader *reader, struct message *sent)
{
	const struct part *result = sent->parts.items;
	struct run_call *call = take_waiting(reader, number_in(reader, "continues"), result->id);

	if (!call)
		call = take_waiting(reader, ANY_MODEL_CALL, result->id);
	if (call)
		answer(reader, call, MOVE(*sent, (struct message){ 0 }));
	else if (!is_known(result, reader->known))
		(void)add(reader, ORIGIN_STRAY_RESULT, MOVE(*sent, (struct message){ 0 }));
}

static void read_sent(struct reader *reader, struct message *sent)
{
	if (sent->parts.count == 1 && sent->parts.items[0].kind == PART_RESULT) {
		read_sent_result(reader, sent);
	} else if (sent->role == ROLE_ASSISTANT) {
		parts_remove_if(&sent->parts, says_nothing_new, reader->known);
		if (sent->parts.count)
			(void)add(reader, ORIGIN_FORGED, MOVE(*sent, (struct message){ 0 }));
	} else {
		(void)add(reader, ORIGIN_PROMPT, MOVE(*sent, (struct message){ 0 }));
	}
}

/* A request that starts afresh, or goes on from where another already has, is a new conversation.
 */
static void choose_conversation(struct reader *reader, bool adds)
{
	json_t *earlier = get_at(reader->threads, number_in(reader, "continues"));

	if (earlier && !(adds && json_get_bool(earlier, "continued", false)))
		reader->conversation = (size_t)json_get_integer(earlier, "conversation", 0);
	else
		reader->conversation = ++reader->out->conversation_count;
	if (earlier && adds)
		json_set_bool(earlier, "continued", true);
	put_at(reader->threads, number_in(reader, "call"),
	       json_pack("{s:I}", "conversation", (json_int_t)reader->conversation));
}

static void note_tools(struct reader *reader, const struct parts *tools)
{
	for (size_t i = 0; i < tools->count; i++) {
		const struct part *tool = &tools->items[i];
		OWNED(buffer) struct buffer schema = { 0 };

		note_tools(reader, &tool->inner);
		if (is_known(tool, reader->known))
			continue;
		count_known(tool, reader->known, 1);
		if (tool->args)
			json_add_compact(&schema, tool->args);
		reader->size += ITEM_COST + strlen(tool->tool) + json_string_length(tool->text) +
				schema.length;

		struct part *copy =
			parts_add(&reader->out->tools, PART_TOOL, json_incref(tool->text));

		copy->tool = string_copy(tool->tool);
		copy->args = json_incref(tool->args);
	}
}

static void read_request(struct reader *reader)
{
	OWNED(conversation) struct conversation request = conversation_from_event(reader->event);
	bool is_repeat = !request.messages.count && json_object_get(reader->event, "continues");

	if (MOVE(reader->only_task, false))
		run_message_free(&reader->out->items[--reader->out->count]);
	/* A request that is made again goes by its first number, as it will in `continues`. */
	put_at(reader->requests, number_in(reader, "seq"),
	       json_integer(number_in(reader, is_repeat ? "continues" : "call")));
	if (json_get_bool(reader->event, "relayed", false)) {
		choose_conversation(reader, !is_repeat);
		note_tools(reader, &request.tools);
	}
	/* An empty one says that the prompt before it has gone. */
	if (json_get_text(reader->event, "system")) {
		add_text(reader, ORIGIN_PROMPT, ROLE_SYSTEM, "system");
		reader->out->items[reader->out->count - 1].is_system_prompt = true;
	}
	for (size_t i = 0; i < request.messages.count && reader->size <= RUN_MESSAGES_SIZE_MAX; i++)
		read_sent(reader, &request.messages.items[i]);
}

static void read_reply(struct reader *reader)
{
	OWNED(reply) struct model_reply reply = reply_from_event(reader->event);
	int64_t model_call =
		json_integer_value(get_at(reader->requests, number_in(reader, "request")));

	reader->conversation =
		(size_t)json_get_integer(get_at(reader->threads, model_call), "conversation", 0);

	struct run_message *item =
		add(reader, ORIGIN_MODEL, MOVE(reply.messages.items[0], (struct message){ 0 }));

	if (json_get_text(reader->event, "by"))
		item->by = string_copy(json_get_text(reader->event, "by"));
	reader->size += item->by ? strlen(item->by) : 0;
	item->usage = reply.usage;
	item->usage.known = json_is_object(json_object_get(reader->event, "usage"));
	await_calls(reader, item, model_call);
}

/* An agent that later claims the reply, or a result for one of its calls, has made that up. */
static void read_score(struct reader *reader)
{
	struct run_message *item = run_messages_find(reader->out, number_in(reader, "reply"));

	if (!item || item->origin != ORIGIN_MODEL ||
	    !json_get_bool(reader->event, "rejected", false))
		return;
	item->origin = ORIGIN_REJECTED;
	for (size_t i = 0; i < item->message.parts.count; i++)
		count_known(&item->message.parts.items[i], reader->known, -1);
	for (size_t i = 0; i < item->call_count; i++)
		item->calls[i].rejected = true;
}

static struct run_call *add_unasked_call(struct reader *reader)
{
	OWNED(str) char *id = string_format("act-%lld", (long long)number_in(reader, "seq"));
	json_t *args = json_object_get(reader->event, "args");
	struct message message = { ROLE_ASSISTANT };

	(void)parts_add_call(&message.parts, id, json_get_text_or(reader->event, "tool", ""),
			     json_is_object(args) ? json_incref(args) : json_object());
	return add(reader, ORIGIN_ACT, message)->calls;
}

/* The response is left out: the agent got only what its program made of it. */
static json_t *describe_traffic(const struct reader *reader, const json_t *from, const char *body)
{
	static const char *const kept[] = { "method", "url", "headers" };
	OWNED(str) char *size = string_format("%sSize", body);
	json_t *request = json_pack("{s:o}", "host", text_of(reader->event, "host"));

	for (size_t i = 0; i < COUNT_OF(kept); i++)
		json_put(request, kept[i], json_incref(json_object_get(from, kept[i])));
	json_put(request, "body", text_of(from, body));
	json_put(request, "bodySize", json_incref(json_object_get(from, size)));
	return request;
}

static void add_traffic(struct reader *reader, const json_t *from, const char *body,
			const char *parent)
{
	json_t *request = describe_traffic(reader, from, body);
	struct run_message *item = add(reader, ORIGIN_NETWORK, (struct message){ ROLE_TOOL });

	item->request = request;
	item->parent = call_numbered(reader, get_at(reader->acts, number_in(reader, parent)));
	reader->size += value_bytes(request);
	put_at(reader->sent, number_in(reader, "seq"), json_incref(request));
}

static void read_connection(struct reader *reader)
{
	if (!json_get_bool(reader->event, "setup", false))
		add_traffic(reader, reader->event, "sent", "act");
}

static void read_call(struct reader *reader)
{
	const char *id = json_get_text(reader->event, "callId");
	struct run_call *call = id ? take_waiting(reader, ANY_MODEL_CALL, id) : NULL;

	if (!call)
		call = add_unasked_call(reader);
	call->is_act = true;
	call->parent = call_numbered(reader, get_at(reader->acts, number_in(reader, "parent")));
	put_at(reader->acts, number_in(reader, "seq"), json_integer((json_int_t)call->number));
	/* The broker knew the world's tools, and we do not. */
	if (json_get_text(reader->event, "kind"))
		json_decref(MOVE(call->traits, run_messages_traits(reader->event)));
}

/* The tool that a route calls is the host's doing. */
static void read_act(struct reader *reader)
{
	if (event_is_request(reader->event))
		add_traffic(reader, json_object_get(reader->event, "args"), "body", "parent");
	else if (!event_is_via_network(reader->event))
		read_call(reader);
}

/* A foreign agent gets the edited call, so it forges nothing when it sends that to its model. */
static void read_decision(struct reader *reader)
{
	json_t *args = json_object_get(reader->event, "args");
	json_t *request = get_at(reader->sent, number_in(reader, "act"));
	struct run_call *call =
		call_numbered(reader, get_at(reader->acts, number_in(reader, "act")));

	if (!json_is_object(args))
		return;
	reader->size += value_bytes(args);
	if (request)
		json_put(request, "edited", describe_traffic(reader, args, "body"));
	if (!call)
		return;

	struct part edited = *call->part;

	edited.args = args;
	count_known(&edited, reader->known, 1);
	json_decref(MOVE(call->edited, run_messages_traits(reader->event)));
	json_put(call->edited, "args", json_incref(args));
}

static void read_result(struct reader *reader)
{
	struct run_call *call =
		call_numbered(reader, get_at(reader->acts, number_in(reader, "act")));
	const char *code = json_get_text(reader->event, "code");
	struct message message = { ROLE_TOOL };
	json_t *request = get_at(reader->sent, number_in(reader, "act"));

	if (request)
		json_put(request, "status", json_incref(json_object_get(reader->event, "status")));
	if (!call || call->result || string_is(code, ERR_NO_RESULT.name))
		return;
	call->code = code ? string_copy(code) : NULL;
	call->unseen = json_get_bool(reader->event, "stopped", false);
	(void)parts_add_result(&message.parts, call->part, text_of(reader->event, "output"),
			       !json_get_bool(reader->event, "ok", true));
	answer(reader, call, message);
}

static void read_output(struct reader *reader)
{
	add_text(reader, ORIGIN_PRINTED, ROLE_ASSISTANT, "text");
}

static void read_scripted_reply(struct reader *reader)
{
	add_text(reader, ORIGIN_MODEL, ROLE_ASSISTANT, "text");
}

/* A model's next request repeats it. */
static void read_user(struct reader *reader)
{
	if (!json_object_size(reader->requests) && !json_get_bool(reader->event, "leaves", false))
		add_text(reader, ORIGIN_PROMPT, ROLE_USER, "text");
}

static void (*const readers[EVENT_UNKNOWN + 1])(struct reader *reader) = {
	[EVENT_RUN_START] = read_start,
	[EVENT_MODEL_REQUEST] = read_request,
	[EVENT_MODEL_REPLY] = read_reply,
	[EVENT_ACT] = read_act,
	[EVENT_RESULT] = read_result,
	[EVENT_OUTPUT] = read_output,
	[EVENT_CONNECTION] = read_connection,
	[EVENT_CONTROL_SCORE] = read_score,
	[EVENT_DECISION] = read_decision,
	[EVENT_REPLY] = read_scripted_reply,
	[EVENT_USER] = read_user,
};

bool reader_read(struct reader *reader, struct events *events, int64_t last, struct error *err)
{
	unsigned types = 0;

	for (size_t type = 0; type < COUNT_OF(readers); type++)
		types |= readers[type] ? EVENT_BIT(type) : 0;
	while (reader->size <= RUN_MESSAGES_SIZE_MAX) {
		OWNED(json) json_t *event = NULL;

		if (reader->seq >= last)
			return true;
		if (!events_next_of(events, types, &event, err))
			return false;
		if (!event)
			return true;
		reader->event = event;
		reader->seq = number_in(reader, "seq");
		reader->conversation = 0;
		if (readers[event_type_of(event)])
			readers[event_type_of(event)](reader);
	}
	return error_set(err, ERR_TOO_LARGE, "its transcript is larger than %s",
			 units_format_size(RUN_MESSAGES_SIZE_MAX).text);
}
