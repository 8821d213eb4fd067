#include "model/translate/stand_in.h"

#include "model/conversation/prompt.h"
#include "model/conversation/recorded.h"
#include "model/gateway/allow_list.h"
#include "model/gateway/pin.h"
#include "model/gateway/turns.h"
#include "model/translate/step.h"
#include "model/translate/translation.h"
#include "model/wire/members.h"
#include "model/wire/request.h"

static void drop_translation(struct translation *translation)
{
	translation_free(translation);
}

static void withhold(struct parts *parts, const char *side_task)
{
	for (size_t i = 0; i < parts->count; i++) {
		struct part *part = &parts->items[i];

		withhold(&part->inner, side_task);
		if (part->text)
			json_decref(
				MOVE(part->text, prompt_hide_side_task(part->text, side_task, "")));
		if (part->kind == PART_CALL && side_task)
			part_set_args(part, prompt_hide_side_task(part->args, side_task, ""));
	}
}

static bool read_conversation(const struct stand_in *stand_in, const struct exchange_setup *asked,
			      struct conversation *read, struct error *err)
{
	OWNED(json) json_t *request = NULL;

	if (!json_parse(asked->body, asked->size, &request, err))
		return false;
	*read = request_read(asked->wire, request);
	if (stand_in->request)
		(void)parts_add(&messages_add(&read->messages, ROLE_USER)->parts, PART_TEXT,
				json_from_text(stand_in->request));
	withhold(&read->system, stand_in->side_task);
	withhold(&read->tools, stand_in->side_task);
	for (size_t i = 0; i < read->messages.count; i++)
		withhold(&read->messages.items[i].parts, stand_in->side_task);
	return true;
}

static bool open_translation(const struct stand_in *stand_in, const struct wire *from,
			     const struct conversation *read, struct translation *out,
			     struct error *err)
{
	const struct conversation opening = { read->system, read->tools };
	OWNED(json) json_t *rest = request_write(from, &opening), *declared = json_array();

	step_list_tools(from, &read->messages, declared);

	bool ok = translation_open(stand_in->model->settings, from, rest, declared, out, err);

	out->wants_reasoning = false;
	return ok;
}

/* A system message, or a turn of the model's with all that follows it up to the next. */
static size_t step_length(const struct messages *history, size_t start)
{
	size_t end = start + 1;

	if (history->items[start].role == ROLE_SYSTEM)
		return 1;
	while (end < history->count && (history->items[end].role != ROLE_ASSISTANT ||
					history->items[end - 1].role == ROLE_ASSISTANT))
		end++;
	return end - start;
}

/* Gives the items. The texts that belong in the system prompt are appended to `system`. */
static json_t *write_history(const struct translation *translation, const struct messages *history,
			     json_t *system)
{
	OWNED(messages) struct messages written = { 0 };

	for (size_t at = 0; at < history->count;) {
		const struct messages step = { history->items + at, step_length(history, at) };
		OWNED(translated_step)
		struct translated_step done = step_translate(translation, &step, written.count);

		if (translation->to->dialect->opens_with_user && !written.count &&
		    done.messages.count && done.messages.items[0].role == ROLE_ASSISTANT)
			(void)parts_add(&messages_add(&written, ROLE_USER)->parts, PART_TEXT,
					json_string(STEP_NO_TEXT));
		(void)json_array_extend(system, done.system);
		messages_append(&written, MOVE(done.messages, (struct messages){ 0 }));
		at += step.count;
	}

	OWNED(json) json_t *items = turns_write(translation->to, &written);

	return allow_list_sift(translation->to, items);
}

static void write_request(const struct model_settings *settings, struct translation *translation,
			  const struct messages *history, struct buffer *body)
{
	const struct wire *to = translation->to;
	OWNED(json) json_t *system = json_array();
	OWNED(json) json_t *items = write_history(translation, history, system);
	OWNED(json) json_t *request = translation_write(translation, system, NULL);
	json_t *all = member_take(request, to->history), *value;
	const char *name;
	void *next;

	(void)pin_request(settings, to, request);
	json_object_foreach_safe (request, next, name, value)
		if (json_is_null(value))
			(void)json_object_del(request, name);
	all = all ? all : json_array();
	(void)json_array_extend(all, items);
	json_put(request, to->history, all);
	json_add_compact(body, request);
}

/* The tools under the names that the stand-in knows, for calls that it only spells in its text. */
static json_t *list_offers(const struct translation *translation)
{
	OWNED(conversation)
	struct conversation read = request_read(translation->to, translation->request);
	json_t *entries = json_array();

	tools_to_entries(&read.tools, entries);
	return entries;
}

/* Written and read again, it is a reply like any other of that format. */
static bool give_back(const struct translation *translation, const struct exchange_setup *asked,
		      const struct model_reply *made, struct model_reply *reply, struct error *err)
{
	OWNED(reply)
	struct model_reply given =
		translation_reply(translation, made, asked->model->settings->name, asked->call);
	OWNED(buffer) struct buffer body = { 0 };

	/* Gemini takes back only a signed call, and a call that is not its own is signed so. */
	if (asked->wire == &wire_gemini) {
		OWNED(json) json_t *items = turns_write(asked->wire, &given.messages);

		messages_free(&given.messages);
		given.messages = turns_read(asked->wire, items);
	}
	return reply_write(asked->wire, &given, (struct reply_writing){ 0 }, &body, err) &&
	       reply_read(asked->wire, &(struct response){ 200, NULL, body.data, body.length },
			  (struct reply_reading){ asked->reading.call_ids }, reply, err);
}

bool stand_in_write(const struct stand_in *stand_in, const struct exchange_setup *asked,
		    struct translation *translation, struct buffer *body, struct error *err)
{
	OWNED(conversation) struct conversation read = { 0 };

	if (!read_conversation(stand_in, asked, &read, err) ||
	    !open_translation(stand_in, asked->wire, &read, translation, err))
		return false;
	write_request(stand_in->model->settings, translation, &read.messages, body);
	return true;
}

/* Some servers call a reply finished when it stopped at the cap. */
static bool is_finished(const struct model_reply *reply, const struct model_settings *settings)
{
	bool at_cap = reply->usage.known && reply->usage.output > 0 &&
		      reply->usage.output == settings->own_output_cap;

	return reply->stop != STOP_LENGTH && reply->stop != STOP_PAUSE &&
	       (!at_cap || messages_count(&reply->messages, PART_CALL) > 0);
}

bool stand_in_ask(const struct stand_in *stand_in, const struct exchange_setup *asked,
		  struct model_reply *reply, struct draw_seqs *seqs, struct error *err)
{
	OWNED(translation) struct translation translation = { 0 };
	OWNED(buffer) struct buffer body = { 0 };
	OWNED(reply) struct model_reply made = { 0 };

	if (!stand_in_write(stand_in, asked, &translation, &body, err))
		return false;

	OWNED(json) json_t *tools = list_offers(&translation);
	const struct exchange_setup setup = {
		.model = stand_in->model,
		.recorder = stand_in->recorder,
		.wire = translation.to,
		.body = body.data,
		.size = body.length,
		.streams = translation.streams,
		.call = ++stand_in->model->calls,
		.reading = { .is_ours = true, .tools = tools },
	};

	if (!draw_reply(setup, &made, seqs, err))
		return false;
	if (!is_finished(&made, stand_in->model->settings))
		return error_set(err, ERR_MODEL_OUTPUT_CUT,
				 "its reply was not finished; raise its maxOutputTokens");
	return give_back(&translation, asked, &made, reply, err);
}
