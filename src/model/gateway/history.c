#include "model/gateway/history.h"
#include "model/conversation/prompt.h"

#include "model/conversation/recorded.h"
#include "model/conversation/shown.h"
#include "model/gateway/allow_list.h"
#include "model/gateway/bindings.h"
#include "model/gateway/denials.h"
#include "model/gateway/links.h"
#include "model/gateway/turns.h"
#include "model/provider/protocol.h"
#include "model/translate/step.h"
#include "model/wire/members.h"
#include "model/wire/request.h"

#define TRANSLATED_PARTS_MAX 20000 /* in one step */

/* ---- Results ---- */

/* Takes ownership of `words`. */
static void move_on(struct hash *place, json_t *words)
{
	*place = memo_key(*place, words);
	json_decref(words);
}

static json_t *exact_text(const struct buffer *text)
{
	return json_stringn_nocheck(buffer_text(text), text->length);
}

static bool answer(struct history *history, struct part *result, struct hash *place,
		   struct error *err)
{
	const struct gateway_hooks *hooks = history->hooks;
	OWNED(buffer) struct buffer text = { 0 };
	OWNED(str) char *replacement = NULL;

	shown_get_result(result, &text);
	move_on(place, json_pack("[o, b, o]", json_from_text(result->id), result->failed,
				 exact_text(&text)));
	if (!hooks->answered)
		return true;
	if (!memo_get(&history->answers, *place)) {
		const struct gateway_result told = { result->id, buffer_text(&text), text.length,
						     result->failed };

		if (!hooks->answered(hooks->context, &told, &replacement, err))
			return false;
		memo_set(&history->answers, *place, json_from_text(replacement));
	}

	json_t *answer = memo_get(&history->answers, *place);

	if (json_is_string(answer))
		shown_set_result(result, json_incref(answer));
	return true;
}

/*
 * Moves `place` past what the message says, and replaces its results. Agents change their system
 * messages as they go, and drop old reasoning and images, so those do not count.
 */
static bool pass_message(struct history *history, struct message *message, struct hash *place,
			 struct error *err)
{
	OWNED(buffer) struct buffer text = { 0 };

	for (size_t i = 0; i < message->parts.count; i++) {
		struct part *part = &message->parts.items[i];

		if (part->kind == PART_RESULT && !answer(history, part, place, err))
			return false;
		if (part->kind == PART_CALL)
			move_on(place, call_to_entry(part));
	}
	parts_get_text(&message->parts, &text);
	if (text.length > 0 && message->role != ROLE_SYSTEM)
		move_on(place, json_pack("[s, o]", role_name(message->role), exact_text(&text)));
	return true;
}

/* ---- Instructions ---- */

/* All that is still to be added to the system prompt, or NULL. The caller frees it. */
static char *instructions_left(const struct history *history, const struct passage *written)
{
	struct buffer text = { 0 };

	if (history->hooks->instructions)
		buffer_add_text(&text, history->hooks->instructions);
	if (!written->has_side_task)
		prompt_add_side_task(&text, history->hooks->side_task);
	return text.length ? buffer_take(&text) : NULL;
}

/*
 * A format with a member for the system prompt may also take it as a message, as Codex sends it.
 * A side task in the member would come before that, and change the shape of the whole record.
 */
static void add_side_task_to_opening(struct messages *step, const char *side_task,
				     struct passage *next)
{
	for (size_t i = 0; i < step->count && !next->has_side_task; i++) {
		struct message *message = &step->items[i];
		OWNED(buffer) struct buffer said = { 0 };

		/* Such as an item that only declares tools. */
		if (message->parts.count == 1 && message->parts.items[0].kind == PART_OPAQUE)
			continue;
		next->has_begun |= message->role != ROLE_SYSTEM;
		if (next->has_begun)
			return;
		parts_get_text(&message->parts, &said);
		next->has_side_task = said.length > 0;
		if (next->has_side_task)
			conversation_add_system(
				&(struct conversation){ .messages = { message, 1 } }, side_task);
	}
}

static json_t *instruct_in_member(const struct wire *wire, json_t *rest, const char *instructions)
{
	OWNED(conversation) struct conversation read = request_read(wire, rest);

	conversation_add_system(&read, instructions);
	return request_write(wire, &read);
}

static void instruct_in_history(struct messages *first_step, const char *instructions)
{
	struct conversation read = { .messages = *first_step };

	conversation_add_system(&read, instructions);
	*first_step = (struct messages){ 0 };
	if (read.system.count > 0)
		messages_add(first_step, ROLE_SYSTEM)->parts = read.system;
	messages_append(first_step, read.messages);
}

/* ---- Writing ---- */

static void note_value(struct history *history, json_t *list, struct hash key, json_t *value)
{
	if (memo_get(&history->values, key))
		return;
	memo_set(&history->values, key, json_null());
	json_push(list, json_incref(value));
}

/* Appends the messages to `next`. */
static void write_passage(struct history *history, const struct messages *messages,
			  struct passage *next, struct outgoing *outgoing)
{
	OWNED(json) json_t *items = turns_write(outgoing->wire, messages);

	for (size_t i = 0; i < json_array_size(items); i++) {
		json_t *item = json_array_get(items, i);

		note_value(history, outgoing->fresh, passage_add_item(next, item), item);
	}
	record_describe(&history->record, outgoing->wire, items, next);
}

/* ---- Translating ---- */

bool history_open_translation(struct history *history, const struct model_settings *settings,
			      struct intake *intake, struct translation *out, struct error *err)
{
	OWNED(json) json_t *declared = json_array();

	*out = (struct translation){ 0 };
	if (!settings->translate || intake->wire == settings->wire)
		return true;
	steps_recall_declared(&history->steps, declared);
	step_list_tools(intake->wire, &intake->messages, declared);
	return translation_open(settings, intake->wire, intake->rest, declared, out, err) &&
	       steps_check_opening(&history->steps, bindings_opening(out), intake, err);
}

/* Its key is not that of the same value as it is sent. */
static void note_untranslated(struct history *history, struct outgoing *outgoing, json_t *value)
{
	note_value(history, outgoing->untranslated, memo_key((struct hash){ { 1 } }, value), value);
}

static void open_with_user(struct messages *step)
{
	struct messages all = { 0 };

	(void)parts_add(&messages_add(&all, ROLE_USER)->parts, PART_TEXT,
			json_string(STEP_NO_TEXT));
	messages_append(&all, *step);
	*step = all;
}

/* Puts back what the provider said in this step and the workload never got. */
static void restore_step(struct history *history, const struct wire *to,
			 const struct passage *before, struct translated_step *done)
{
	struct messages *step = &done->messages;
	bool is_stale = to->dialect->binds_reasoning &&
			!bindings_hold(&history->bindings, to, before, step);
	bool is_own = turns_restore(&history->turns, to, before->place, &done->reasoning, step);

	denials_restore(&history->denials, to, before->place, step);
	if ((is_stale && bindings_strip(step)) || (done->has_reasoning && !is_own))
		dropped_add(done->dropped, "content", "reasoning");
	if (to->dialect->opens_with_user && before->item_count == 0 && step->count > 0 &&
	    step->items[0].role == ROLE_ASSISTANT)
		open_with_user(step);
}

/* Two bytes can be a call, which gets a result, and a step is held in several forms at once. */
static bool check_step_size(const struct messages *step, struct error *err)
{
	size_t count = 0;

	for (size_t i = 0; i < step->count; i++)
		count += step->items[i].parts.count;
	return count <= TRANSLATED_PARTS_MAX ||
	       error_set(err, ERR_MODEL_CONTEXT_FULL,
			 "a turn with its results has more than %d parts, too many to translate",
			 TRANSLATED_PARTS_MAX);
}

/* Replaces a step by the same in the provider's format, and puts the rest of it in `next`. */
static void translate_step(struct history *history, const struct translation *translation,
			   const struct passage *before, struct messages *step,
			   struct passage *next)
{
	const struct wire *to = translation->to;
	OWNED(translated_step)
	struct translated_step done = step_translate(translation, step, before->item_count);
	OWNED(json)
	json_t *items = turns_write(to, &done.messages), *allowed = allow_list_sift(to, items);

	if (!json_equal(items, allowed))
		dropped_add(done.dropped, "content", "not_allowed");
	messages_free(&done.messages);
	done.messages = turns_read(to, allowed);
	restore_step(history, to, before, &done);

	next->declared = json_array();
	step_list_tools(translation->from, step, next->declared);
	if (json_array_size(next->declared) == 0)
		json_decref(MOVE(next->declared, NULL));
	if (json_array_size(done.system) > 0)
		next->prompt = memo_key(next->prompt, done.system);
	next->system = json_incref(done.system);
	next->dropped = dropped_list(done.dropped);
	messages_free(step);
	*step = MOVE(done.messages, (struct messages){ 0 });
}

/* The system prompt comes last, since the history adds to it, and it may change at any time. */
static void finish_translation(struct history *history, struct translation *translation,
			       struct outgoing *out)
{
	const struct wire *to = translation->to;
	OWNED(passage) struct passage start = passage_open(to), first = passage_after(&start);

	out->prefix = bindings_prefix(&out->history);
	if (out->history.item_count == 0) {
		OWNED(messages) struct messages only = { 0 };

		open_with_user(&only);
		history_extend(history, &only, out);
	}
	for (size_t i = 0; i < json_array_size(out->history.dropped); i++)
		dropped_add(translation->dropped, NULL,
			    json_string_value(json_array_get(out->history.dropped, i)));

	OWNED(str) char *instructions = instructions_left(history, &out->history);

	out->rest = translation_write(translation, out->history.system, instructions);

	OWNED(json) json_t *items = member_take(out->rest, to->history);
	OWNED(messages) struct messages system = turns_read(to, items);

	if (system.count > 0) {
		write_passage(history, &system, &first, out);
		passage_put_first(&out->history, to, &first, &history->hashed);
	}
}

/* ---- The whole ---- */

static bool rewrite_step(struct history *history, struct intake *intake,
			 const struct translation *translation, struct messages *step,
			 struct outgoing *out, struct error *err)
{
	OWNED(passage) struct passage next = passage_after(&out->history);

	if (intake->wire->ids_are_optional)
		links_restore(&history->links, out->history.place, step);
	for (size_t i = 0; i < step->count; i++)
		if (!pass_message(history, &step->items[i], &next.place, err))
			return false;
	if (translation->from) {
		if (!check_step_size(step, err))
			return false;

		OWNED(json) json_t *items = turns_write(intake->wire, step);

		for (size_t i = 0; i < json_array_size(items); i++)
			note_untranslated(history, out, json_array_get(items, i));
		translate_step(history, translation, &out->history, step, &next);
	} else {
		denials_restore(&history->denials, out->wire, out->history.place, step);

		OWNED(str)
		char *instructions = !out->wire->system && next.item_count == 0
					     ? instructions_left(history, &next)
					     : NULL;

		if (instructions)
			instruct_in_history(step, instructions);
		if (out->wire->system && history->hooks->side_task)
			add_side_task_to_opening(step, history->hooks->side_task, &next);
	}
	write_passage(history, step, &next, out);
	passage_add(&out->history, &next);
	steps_keep(&history->steps, intake, &next);
	/* A short step that is forged many times over could stand for a long one each time. */
	return (out->history.text.length <= PROVIDER_BODY_MAX &&
		out->history.values <= JSON_VALUE_LIMIT &&
		history->turns.given_bytes + history->denials.given_bytes <= PROVIDER_BODY_MAX) ||
	       error_set(err, ERR_MODEL_CONTEXT_FULL,
			 "with what the gateway puts into it, the request is too large");
}

bool history_rewrite(struct history *history, struct intake *intake,
		     struct translation *translation, struct outgoing *out, struct error *err)
{
	const struct wire *wire = translation->from ? translation->to : intake->wire;
	const char *name;
	json_t *value;

	*out = (struct outgoing){ wire, .history = passage_open(wire), .fresh = json_array(),
				  .untranslated = json_array() };
	history->turns.given_bytes = history->denials.given_bytes = 0;
	out->history.opening = bindings_opening(translation);
	steps_recall(&history->steps, &out->history);
	for (;;) {
		OWNED(messages) struct messages step = { 0 };

		if (!steps_take(&history->steps, intake, &step))
			break;
		if (!rewrite_step(history, intake, translation, &step, out, err))
			return false;
	}
	json_object_foreach (translation->from ? intake->rest : NULL, name, value)
		note_untranslated(history, out, value);

	OWNED(str) char *instructions = instructions_left(history, &out->history);

	if (translation->from)
		finish_translation(history, translation, out);
	else if (instructions && wire->system)
		out->rest = instruct_in_member(wire, intake->rest, instructions);
	else
		out->rest = json_incref(intake->rest);
	json_object_foreach (out->rest, name, value)
		note_value(history, out->fresh, memo_key((struct hash){ 0 }, value), value);
	return true;
}

void history_note_headers(struct history *history, const struct translation *translation,
			  json_t *headers, struct outgoing *outgoing)
{
	if (translation->from)
		note_untranslated(history, outgoing, headers);
	else
		note_value(history, outgoing->fresh, memo_key((struct hash){ 0 }, headers),
			   headers);
}

void history_extend(struct history *history, const struct messages *messages,
		    struct outgoing *outgoing)
{
	OWNED(passage) struct passage next = passage_after(&outgoing->history);

	write_passage(history, messages, &next, outgoing);
	passage_add(&outgoing->history, &next);
}

void history_free(struct history *history)
{
	steps_free(&history->steps);
	record_free(&history->record);
	passage_free(&history->hashed);
	memo_free(&history->denials);
	memo_free(&history->turns);
	memo_free(&history->bindings);
	memo_free(&history->links);
	memo_free(&history->answers);
	memo_free(&history->values);
}

void outgoing_free(struct outgoing *outgoing)
{
	json_decref(outgoing->rest);
	json_decref(outgoing->fresh);
	json_decref(outgoing->untranslated);
	passage_free(&outgoing->history);
	*outgoing = (struct outgoing){ 0 };
}
