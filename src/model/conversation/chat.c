#include "model/conversation/chat.h"

#include "base/json.h"
#include "model/provider/exchange.h"
#include "model/wire/wire.h"

#define PAUSES_MAX 8

struct chat {
	struct model *model;
	const struct wire *wire;
	struct model_recorder recorder;

	/* The next request but for its closing "]}". Each item is written once, and never again. */
	struct buffer request;
	json_t *news; /* what the next model.request must record */
	json_t *call_ids;

	struct model_reply reply; /* the last one */
	struct chat_call *calls;
	struct wire_result *results; /* NULL once they are in the request */
	size_t call_count;
};

struct attempt {
	struct chat *chat;
	struct exchange_result result;
	bool done;
};

/* Takes ownership of `items`. */
static void add_items(struct chat *chat, json_t *items)
{
	for (size_t i = 0; i < json_array_size(items); i++) {
		if (chat->request.data[chat->request.length - 1] != '[')
			buffer_add_char(&chat->request, ',');
		json_add_compact(&chat->request, json_array_get(items, i));
	}
	json_decref(items);
}

/* A parameter of null takes away a member that we would have sent. */
static void apply_parameters(json_t *request, json_t *parameters)
{
	const char *key;
	json_t *value;

	json_object_foreach (parameters, key, value) {
		if (json_is_null(value))
			(void)json_object_del(request, key);
		else
			json_put(request, key, json_incref(value));
	}
	/* Servers refuse an empty list of tools, and a choice among none. */
	if (json_array_size(json_object_get(request, "tools")) == 0) {
		(void)json_object_del(request, "tools");
		(void)json_object_del(request, "tool_choice");
		(void)json_object_del(request, "parallel_tool_calls");
	}
}

static void open_request(struct chat *chat, const struct chat_setup *setup)
{
	const struct model_settings *settings = chat->model->settings;
	const char *system = setup->system && *setup->system ? setup->system : NULL;
	OWNED(json) json_t *request = chat->wire->open(settings, system, setup->tools);
	json_t *history = json_incref(json_object_get(request, chat->wire->history));

	(void)json_object_del(request, chat->wire->history);
	json_set_text(request, "model", settings->name);
	if (settings->stream)
		json_set_bool(request, "stream", true);
	apply_parameters(request, settings->parameters);
	json_add_compact(&chat->request, request);
	buffer_truncate(&chat->request, chat->request.length - 1);
	buffer_printf(&chat->request, ",\"%s\":[", chat->wire->history);
	add_items(chat, history);

	json_set_text(chat->news, "system", system);
	json_put(chat->news, "tools", json_deep_copy(setup->tools));
	json_put(chat->news, "messages", json_array());
}

static void note_message(struct chat *chat, const char *role, json_t *text, const char *call_id)
{
	json_push(json_object_get(chat->news, "messages"),
		  json_pack("{s:s, s:O, s:s*}", "role", role, "text", text, "callId", call_id));
}

static void add_task(struct chat *chat, const char *text)
{
	/* Some providers refuse an empty message. */
	OWNED(json) json_t *content = json_from_text(*text ? text : "(empty)");

	note_message(chat, "user", content, NULL);
	add_items(chat, json_pack("[{s:s, s:O}]", "role", "user", "content", content));
}

struct chat *chat_new(const struct chat_setup *setup)
{
	struct chat *chat = memory_new(1, sizeof(*chat));

	*chat = (struct chat){
		.model = setup->model,
		.wire = setup->model->settings->wire,
		.recorder = setup->recorder,
		.news = json_object(),
		.call_ids = json_object(),
	};
	open_request(chat, setup);
	if (setup->task)
		add_task(chat, setup->task);
	return chat;
}

static void free_results(struct chat *chat)
{
	for (size_t i = 0; chat->results && i < chat->call_count; i++)
		json_decref(chat->results[i].text);
	free(MOVE(chat->results, NULL));
}

void chat_free(struct chat *chat)
{
	if (!chat)
		return;
	free_results(chat);
	free(chat->calls);
	reply_free(&chat->reply);
	buffer_free(&chat->request);
	json_decref(chat->news);
	json_decref(chat->call_ids);
	free(chat);
}

void chat_add_result(struct chat *chat, size_t index, const char *text, size_t size, bool ok)
{
	if (!chat->results || index >= chat->call_count)
		abort();
	json_decref(chat->results[index].text);
	chat->results[index].text = json_from_bytes(text, size);
	chat->results[index].ok = ok;
}

static void write_results(struct chat *chat)
{
	if (!chat->results)
		return;

	json_t *items = json_array();

	for (size_t i = 0; i < chat->call_count; i++) {
		struct wire_result *result = &chat->results[i];

		if (!result->text)
			result->text = json_from_text("This call was not run.");
		note_message(chat, "tool", result->text, result->id);
	}
	chat->wire->add_results(items, chat->results, chat->call_count);
	add_items(chat, items);
	free_results(chat);
}

/* Takes over the contents of `reply`. */
static void accept_reply(struct chat *chat, struct model_reply *reply)
{
	reply_free(&chat->reply);
	chat->reply = MOVE(*reply, (struct model_reply){ 0 });
	add_items(chat, MOVE(chat->reply.echo, NULL));

	chat->call_count = json_array_size(chat->reply.calls);
	chat->calls = memory_resize(chat->calls, chat->call_count, sizeof(*chat->calls));
	if (chat->call_count > 0)
		chat->results = memory_new(chat->call_count, sizeof(*chat->results));
	for (size_t i = 0; i < chat->call_count; i++) {
		const json_t *call = json_array_get(chat->reply.calls, i);

		chat->calls[i] = (struct chat_call){
			.id = json_get_text(call, "id"),
			.tool = json_get_text(call, "tool"),
			.args = json_object_get(call, "args"),
			.malformed = json_get_bool(call, "malformed", false),
		};
		chat->results[i].id = chat->calls[i].id;
	}
}

static void on_done(void *context, struct exchange_result *result)
{
	struct attempt *attempt = context;

	if (result->ok)
		accept_reply(attempt->chat, result->reply);
	attempt->result = *result;
	attempt->done = true;
}

static bool stopped(struct error *err)
{
	return error_set(err, ERR_STOPPED, "the run is ending");
}

/* Fails if the attempt could not be made or seen through. How it went is in attempt->result. */
static bool make_attempt(struct attempt *attempt, int64_t call, int64_t number, struct error *err)
{
	struct chat *chat = attempt->chat;
	struct exchange *exchange;

	if (loop_stopped(chat->model->loop))
		return stopped(err);
	buffer_add_text(&chat->request, "]}");

	const struct exchange_setup setup = {
		.model = chat->model,
		.recorder = chat->recorder,
		.wire = chat->wire,
		.body = chat->request.data,
		.size = chat->request.length,
		.described = chat->news,
		.call = call,
		.attempt = number,
		.may_retry = number <= chat->model->settings->retries,
		.call_ids = chat->call_ids,
		.done = on_done,
		.context = attempt,
	};
	bool started = exchange_start(&setup, &exchange, err);

	buffer_truncate(&chat->request, chat->request.length - 2);
	if (!started)
		return false;
	json_decref(chat->news);
	chat->news = json_pack("{s:[]}", "messages");
	if (loop_wait(chat->model->loop, &attempt->done, CLOCK_NEVER))
		return true;
	exchange_cancel(exchange);
	return stopped(err);
}

static bool call_model(struct chat *chat, struct error *err)
{
	int64_t call = ++chat->model->calls;

	write_results(chat);
	for (int64_t number = 1;; number++) {
		struct attempt attempt = { .chat = chat };

		if (!make_attempt(&attempt, call, number, err))
			return false;
		if (attempt.result.ok)
			return true;
		if (attempt.result.retry_in_ms < 0) {
			*err = attempt.result.error;
			return false;
		}
		(void)loop_wait(chat->model->loop, NULL,
				clock_now_ms() + attempt.result.retry_in_ms);
	}
}

bool chat_turn(struct chat *chat, struct chat_turn *out, struct error *err)
{
	for (int pauses = 0; pauses <= PAUSES_MAX; pauses++) {
		if (!call_model(chat, err))
			return false;
		/* To call this finished would count a model that never got to act as a careful one.
		 */
		if (chat->call_count == 0 && chat->reply.stop == STOP_LENGTH)
			return error_set(err, ERR_MODEL_OUTPUT_CUT,
					 "the reply reached the output cap; raise maxOutputTokens");
		if (chat->call_count > 0 || chat->reply.stop != STOP_PAUSE) {
			*out = (struct chat_turn){ buffer_text(&chat->reply.text), chat->calls,
						   chat->call_count };
			return true;
		}
	}
	return error_set(err, ERR_MODEL_BAD_REPLY,
			 "the model paused more than %d times in one turn", PAUSES_MAX);
}
