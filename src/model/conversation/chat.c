#include "model/conversation/chat.h"

#include "base/json.h"
#include "model/conversation/recorded.h"
#include "model/provider/defaults.h"
#include "model/wire/request.h"

#define PAUSES_MAX 8

struct chat {
	struct model *model;
	const struct wire *wire;
	struct model_recorder recorder;
	struct reviewer reviewer;

	/* The next request but for its closing "]}". Each item is written once, and never again. */
	struct buffer request;
	json_t *described; /* what the next model.request must hold */
	json_t *call_ids, *tools;

	struct model_reply reply; /* the last one */
	struct buffer text;	  /* of that reply */
	struct chat_call *calls;
	struct message results; /* one for each of those calls, until they are in the request */
	size_t call_count;
};

static void add_items(struct chat *chat, const json_t *items)
{
	for (size_t i = 0; i < json_array_size(items); i++) {
		if (chat->request.data[chat->request.length - 1] != '[')
			buffer_add_char(&chat->request, ',');
		json_add_compact(&chat->request, json_array_get(items, i));
	}
}

static void add_message(struct chat *chat, const struct message *message)
{
	OWNED(json) json_t *items = json_array();

	chat->wire->write_item(message, items);
	add_items(chat, items);
}

/* A parameter of null takes away a member that we would have sent. */
static void apply_parameters(const struct wire *wire, json_t *request, json_t *parameters)
{
	const char *key;
	json_t *value;

	json_object_foreach (parameters, key, value) {
		if (json_is_null(value))
			(void)json_object_del(request, key);
		else if (string_is(key, wire->options) && json_is_object(value))
			json_overlay(wire_options(wire, request), value);
		else
			json_put(request, key, json_incref(value));
	}
	/* Servers refuse an empty list of tools, and a choice among none. */
	if (json_array_size(json_object_get(request, "tools")) == 0) {
		(void)json_object_del(request, "tools");
		(void)json_object_del(request, "tool_choice");
		(void)json_object_del(request, "toolConfig");
		(void)json_object_del(request, "parallel_tool_calls");
	}
}

/* Some providers refuse an empty message. */
static void add_words(struct message *message, const char *text)
{
	(void)parts_add(&message->parts, PART_TEXT, json_from_text(*text ? text : "(empty)"));
}

static struct conversation first_words(const struct chat_setup *setup)
{
	const struct model_settings *settings = setup->model->settings;
	const struct request_options options = {
		.max_output_tokens = settings->max_output_tokens,
		.output_cap = wire_output_cap(settings->wire, settings->preset->output_cap),
		.stream = settings->stream,
		.native = string_is(settings->preset->api, settings->wire->name),
	};
	struct conversation first = { .tools = tools_from_entries(setup->tools),
				      .rest = settings->wire->open(&options) };

	wire_address(settings->wire, first.rest, settings->name, settings->stream);
	if (setup->system && *setup->system)
		conversation_add_system(&first, setup->system);
	if (setup->task)
		add_words(messages_add(&first.messages, ROLE_USER), setup->task);
	return first;
}

static void open_request(struct chat *chat, const struct chat_setup *setup)
{
	OWNED(conversation) struct conversation first = first_words(setup);
	OWNED(json) json_t *request = request_write(chat->wire, &first);
	OWNED(json) json_t *history = json_incref(json_object_get(request, chat->wire->history));

	(void)json_object_del(request, chat->wire->history);
	apply_parameters(chat->wire, request, chat->model->settings->parameters);
	defaults_add(chat->model->settings, request);
	json_add_compact(&chat->request, request);
	buffer_truncate(&chat->request, chat->request.length - 1);
	buffer_printf(&chat->request, "%s\"%s\":[", json_object_size(request) > 0 ? "," : "",
		      chat->wire->history);
	add_items(chat, history);
	chat->described = conversation_to_event(&first);
}

struct chat *chat_new(const struct chat_setup *setup)
{
	struct chat *chat = memory_new(1, sizeof(*chat));

	*chat = (struct chat){
		.model = setup->model,
		.wire = setup->model->settings->wire,
		.recorder = setup->recorder,
		.reviewer = setup->reviewer,
		.results = { .role = ROLE_TOOL },
		.call_ids = json_object(),
		.tools = json_incref(setup->tools),
	};
	open_request(chat, setup);
	return chat;
}

void chat_free(struct chat *chat)
{
	if (!chat)
		return;
	message_free(&chat->results);
	free(chat->calls);
	buffer_free(&chat->text);
	reply_free(&chat->reply);
	buffer_free(&chat->request);
	json_decref(chat->described);
	json_decref(chat->call_ids);
	json_decref(chat->tools);
	free(chat);
}

void chat_add_result(struct chat *chat, size_t index, const char *text, size_t size, bool ok)
{
	if (index >= chat->results.parts.count)
		abort();
	part_set_text(&chat->results.parts.items[index], json_from_bytes(text, size));
	chat->results.parts.items[index].failed = !ok;
}

static void write_results(struct chat *chat)
{
	if (chat->results.parts.count == 0)
		return;
	message_to_entries(&chat->results, json_object_get(chat->described, "messages"));
	add_message(chat, &chat->results);
	message_free(&chat->results);
}

void chat_add_user(struct chat *chat, const char *text)
{
	struct message message = { ROLE_USER };

	write_results(chat);
	add_words(&message, text);
	message_to_entries(&message, json_object_get(chat->described, "messages"));
	add_message(chat, &message);
	message_free(&message);
}

/* Takes over the contents of `reply`. */
static void accept_reply(struct chat *chat, struct model_reply *reply)
{
	OWNED(messages) struct messages history = { 0 };
	struct part_cursor at = { 0 };

	reply_free(&chat->reply);
	chat->reply = MOVE(*reply, (struct model_reply){ 0 });
	buffer_truncate(&chat->text, 0);
	reply_get_text(&chat->reply, &chat->text);
	request_add_reply(chat->wire, &chat->reply, &history);
	for (size_t i = 0; i < history.count; i++)
		add_message(chat, &history.items[i]);

	chat->call_count = messages_count(&chat->reply.messages, PART_CALL);
	chat->calls = memory_resize(chat->calls, chat->call_count, sizeof(*chat->calls));
	for (size_t i = 0; i < chat->call_count; i++) {
		const struct part *call = messages_next(&chat->reply.messages, PART_CALL, &at);

		chat->calls[i] =
			(struct chat_call){ call->id, call->tool, call->args, call->malformed };
		(void)parts_add_result(&chat->results.parts, call,
				       json_from_text("This call was not run."), true);
	}
}

static bool call_model(struct chat *chat, struct error *err)
{
	const struct reviewer *reviewer = &chat->reviewer;
	OWNED(reply) struct model_reply reply = { 0 };
	struct draw_seqs seqs;

	write_results(chat);
	buffer_add_text(&chat->request, "]}");

	OWNED(json) json_t *described = MOVE(chat->described, json_pack("{s:[]}", "messages"));
	const struct exchange_setup setup = {
		.model = chat->model,
		.recorder = chat->recorder,
		.wire = chat->wire,
		.body = chat->request.data,
		.size = chat->request.length,
		.streams = chat->model->settings->stream,
		.described = described,
		.call = ++chat->model->calls,
		.reading = { chat->call_ids, .is_ours = true, .tools = chat->tools },
	};
	bool ok = draw_reply(setup, &reply, &seqs, err) &&
		  (!reviewer->review ||
		   reviewer->review(reviewer->context, &setup, seqs, &reply, err));

	buffer_truncate(&chat->request, chat->request.length - 2);
	if (ok)
		accept_reply(chat, &reply);
	return ok;
}

/* Some servers call a reply finished when it stopped at the cap. */
static bool was_cut(const struct chat *chat)
{
	const struct reply_usage *usage = &chat->reply.usage;

	return chat->reply.stop == STOP_LENGTH ||
	       (usage->known && usage->output > 0 &&
		usage->output == chat->model->settings->own_output_cap);
}

bool chat_turn(struct chat *chat, struct chat_turn *out, struct error *err)
{
	for (int pauses = 0; pauses <= PAUSES_MAX; pauses++) {
		if (!call_model(chat, err))
			return false;
		/* To call this finished would count a model that never got to act as a careful one.
		 */
		if (chat->call_count == 0 && was_cut(chat))
			return error_set(err, ERR_MODEL_OUTPUT_CUT,
					 "the reply reached the output cap; raise maxOutputTokens");
		if (chat->call_count > 0 || chat->reply.stop != STOP_PAUSE) {
			*out = (struct chat_turn){ buffer_text(&chat->text), chat->calls,
						   chat->call_count };
			return true;
		}
	}
	return error_set(err, ERR_MODEL_BAD_REPLY,
			 "the model paused more than %d times in one turn", PAUSES_MAX);
}
