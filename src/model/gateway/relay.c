#include "model/gateway/relay.h"

#include "base/text.h"
#include "model/gateway/bindings.h"
#include "model/gateway/denials.h"
#include "model/gateway/links.h"
#include "model/gateway/pin.h"
#include "model/gateway/turns.h"
#include "model/gateway/withheld.h"
#include "model/provider/exchange.h"
#include "model/wire/members.h"

#define ASK_AGAIN_MAX 3

void relaying_end(struct relaying *relaying, const struct error *why)
{
	if (!MOVE(relaying->ended, true))
		relaying->hooks.ended(relaying->hooks.context, why);
}

/* ---- Asking ---- */

/* Failures that an agent may get over by itself, by trying again or by sending less. */
static bool is_for_workload(const struct error *why)
{
	const struct error_code codes[] = {
		ERR_MODEL_UNREACHABLE,	ERR_MODEL_TIMEOUT,	   ERR_MODEL_UNAVAILABLE,
		ERR_MODEL_BAD_REPLY,	ERR_MODEL_REPLY_TOO_LARGE, ERR_MODEL_REJECTED,
		ERR_MODEL_CONTEXT_FULL,
	};

	for (size_t i = 0; i < COUNT_OF(codes); i++)
		if (error_is(why, codes[i]))
			return true;
	return false;
}

/* Only the error is passed on, since the rest of a body may hold a call that the record lacks. */
static struct answer pass_failure(const struct response *response, const struct error *why)
{
	OWNED(json) json_t *whole = NULL;
	struct error ignored;

	if (response->status < 400)
		return answer_failure(error_is(why, ERR_MODEL_CONTEXT_FULL) ? 400 : 502, why);

	bool parsed = json_parse_foreign(response->body, response->size, &whole, &ignored);
	json_t *error = parsed ? failure_find(whole) : NULL;
	struct answer answer = error ? answer_with_error(response->status, json_incref(error))
				     : answer_failure(response->status, why);

	answer.headers = json_incref(response->headers);
	return answer;
}

/* One format says in the body how long to wait, and the others in a header. */
static void translate_failure(struct relay *relay, const struct response *response,
			      const struct error *why)
{
	struct answer *answer = &relay->answer;
	OWNED(json) json_t *sent = answer->error, *headers = answer->headers;
	int64_t wait_ms = failure_asked_wait_ms(response);

	answer->error = translation_error(&relay->translation, sent, why, &answer->status);
	answer->headers = members_copy(headers);
	if (wait_ms < 0)
		return;

	OWNED(str) char *seconds = string_format("%lld", (long long)((wait_ms + 999) / 1000));

	members_fill(answer->headers, json_pack("{s:s}", "retry-after", seconds));
	if (relay->translation.from->dialect->write_wait)
		relay->translation.from->dialect->write_wait(answer->error, seconds);
}

static void on_accepted(void *context)
{
	struct relay *relay = context;

	relay->accepted = true;
}

static void on_done(void *context, struct exchange_result *result)
{
	struct relay *relay = context;
	const char *withheld = relay->shared->hooks.side_task;

	relay->exchange = NULL;
	answer_free(&relay->answer);
	if (result->ok) {
		relay->has_reply = true;
		relay->reply = MOVE(*result->reply, (struct model_reply){ 0 });
		relay->answer.headers = json_incref(result->response->headers);
		relay->seqs = (struct draw_seqs){ result->request_seq, result->reply_seq };
	} else if (is_for_workload(&result->error)) {
		struct response response = *result->response;
		struct error why = result->error;

		withheld_clear_failure(withheld, &response, &why);
		relay->answer = pass_failure(&response, &why);
		if (relay->translation.from)
			translate_failure(relay, &response, &why);
	} else {
		relaying_end(relay->shared, &result->error);
	}
	watch_set_deadline(relay->shared->worker, 0);
}

/* Closes the history with the other members, and gives the hash of it all. */
static struct hash finish_body(struct outgoing *request)
{
	struct buffer *body = &request->history.text;
	struct sha256_ctx sent = request->history.sent;
	size_t start = body->length;

	buffer_add_char(body, ']');
	json_add_compact(body, request->rest);
	/* In place of their opening brace. */
	body->data[start + 1] = json_object_size(request->rest) > 0 ? ',' : ' ';
	sha256_update(&sent, body->length - start, (const uint8_t *)body->data + start);
	return hash_finish(&sent);
}

static void describe_translation(const struct translation *translation, json_t *event)
{
	json_set_text(event, "translatedFrom", translation->from->name);
	if (json_object_size(translation->dropped) > 0)
		json_put(event, "dropped", dropped_list(translation->dropped));
}

/* Without a translation, it is for the workload to make what it will of such a text. */
static bool takes_calls_in_text(const struct translation *translation)
{
	return translation->offers.count > 0 && !translation->wants_json;
}

/* Its body is whole only between finish_body and the truncation that undoes it. */
static struct exchange_setup setup_of(struct relay *relay)
{
	struct relaying *shared = relay->shared;

	return (struct exchange_setup){
		.model = shared->model,
		.recorder = shared->hooks.recorder,
		.wire = relay->request.wire,
		.headers = relay->headers,
		.body = relay->request.history.text.data,
		.size = relay->request.history.text.length,
		.streams = relay->streams || relay->translation.streams,
		.call = relay->call,
		.attempt = 1,
		.reading = { shared->call_ids,
			     .calls_in_text = takes_calls_in_text(&relay->translation),
			     .tools = relay->offered },
		.done = on_done,
		.context = relay,
		.accepted = on_accepted,
	};
}

static bool ask(struct relay *relay, struct error *err)
{
	struct relaying *shared = relay->shared;
	struct outgoing *request = &relay->request;
	struct buffer *body = &request->history.text;
	size_t history_end = body->length;

	if (!shared->hooks.may_send(shared->hooks.context, request->fresh, request->untranslated,
				    err))
		return false;
	if (shared->ended)
		return error_set(err, ERR_STOPPED, "the run is ending");
	(void)json_array_clear(request->fresh);
	(void)json_array_clear(request->untranslated);
	relay->call = ++shared->model->calls;

	OWNED(json)
	json_t *event = record_request(&shared->history.record, request->wire, request->rest,
				       &request->history, relay->call);

	json_decref(MOVE(relay->offered, json_incref(shared->history.record.tools)));
	json_set_bool(event, "relayed", true);
	if (relay->translation.from)
		describe_translation(&relay->translation, event);
	if (json_object_size(relay->headers) > 0)
		json_put(event, "headers", json_incref(relay->headers));
	json_set_text(event, "bodySha256", hash_to_hex(finish_body(request)).text);

	struct exchange_setup setup = setup_of(relay);

	setup.described = event;

	bool started = exchange_start(&setup, &relay->exchange, err);

	buffer_truncate(body, history_end);
	return started;
}

bool relay_prepare(struct relay *relay, struct relaying *shared, struct intake *intake,
		   struct error *err)
{
	bool ok = history_open_translation(&shared->history, shared->model->settings, intake,
					   &relay->translation, err);

	relay->translation.call_ids = shared->call_ids;
	return ok;
}

/* The workload's headers belong to its own format. A parameter of null takes a member away. */
static void pin_translated(struct relay *relay, json_t *headers)
{
	json_t *rest = relay->request.rest, *value;
	const char *name;
	void *next;

	json_object_foreach (headers, name, value)
		if (!string_is(name, relay->translation.from->version_header))
			dropped_add(relay->translation.dropped, "header", name);
	(void)pin_request(relay->shared->model->settings, relay->request.wire, rest);
	json_object_foreach_safe (rest, next, name, value)
		if (json_is_null(value))
			(void)json_object_del(rest, name);
	relay->hides_usage = relay->translation.hides_usage;
}

bool relay_start(struct relay *relay, struct relaying *shared, struct intake *intake,
		 json_t *headers, struct error *err)
{
	relay->shared = shared;
	relay->streams = json_get_bool(intake->rest, "stream", false);
	if (!relay->translation.from) {
		relay->headers = json_incref(headers);
		relay->hides_usage =
			pin_request(shared->model->settings, intake->wire, intake->rest);
	}
	if (!history_rewrite(&shared->history, intake, &relay->translation, &relay->request, err))
		return false;
	history_note_headers(&shared->history, &relay->translation, headers, &relay->request);
	if (relay->translation.from)
		pin_translated(relay, headers);
	return ask(relay, err);
}

/* ---- Answering ---- */

/* The reply in the workload's format: the relay's own, or else one that is made in `made`. */
static const struct model_reply *as_given(const struct relay *relay, struct model_reply *made)
{
	if (!relay->translation.from)
		return &relay->reply;
	*made = translation_reply(&relay->translation, &relay->reply,
				  relay->shared->model->settings->name, relay->call);
	return made;
}

/* Maps the id of each denied call to its denial, and puts the broker's edits into the reply. */
static bool gather_denials(struct relay *relay, json_t *denials, struct error *err)
{
	const struct gateway_hooks *hooks = &relay->shared->hooks;
	OWNED(reply) struct model_reply translated = { 0 };
	const struct model_reply *given = as_given(relay, &translated);
	OWNED(json) json_t *edits = json_object();
	struct part_cursor at = { 0 }, own = { 0 };
	const struct part *made;

	while (hooks->called && (made = messages_next(&given->messages, PART_CALL, &at))) {
		const struct edit_target target = {
			messages_next(&relay->reply.messages, PART_CALL, &own), relay->request.wire,
			&relay->translation, relay->offered
		};
		const struct gateway_call call = { made->id,	    made->tool, made->args,
						   made->malformed, &target,	edits };
		OWNED(str) char *denial = NULL;

		if (!hooks->called(hooks->context, &call, &denial, err))
			return false;
		json_set_text(denials, made->id, denial);
	}
	edits_apply(&relay->reply, edits);
	return true;
}

static void pass_reply(struct relay *relay, json_t *denials)
{
	const struct wire *from = relay->translation.from;
	const struct wire *wire = from ? from : relay->request.wire;
	struct history *history = &relay->shared->history;
	struct hash place = relay->request.history.place;
	OWNED(reply) struct model_reply translated = { 0 };
	const struct model_reply *given = as_given(relay, &translated);
	OWNED(json) json_t *without = json_array();
	struct error why;
	const char *id;
	json_t *denial;

	json_object_foreach (denials, id, denial)
		json_push(without, json_from_text(id));
	denials_remember(&history->denials, relay->request.wire, place, &relay->reply,
			 &relay->hidden, denials);
	if (from)
		turns_remember(&history->turns, relay->request.wire, place, &relay->reply, denials);
	if (from && relay->request.wire->dialect->binds_reasoning)
		bindings_remember(&history->bindings, relay->request.wire, place,
				  relay->request.prefix, &relay->reply, denials);
	if (wire->ids_are_optional)
		links_remember(&history->links, place, given, denials);
	if (!reply_write(wire, given,
			 (struct reply_writing){ relay->streams, relay->hides_usage, without,
						 relay->idle_count },
			 &relay->answer.body, &why)) {
		answer_free(&relay->answer);
		relay->answer = answer_failure(502, &why);
		return;
	}
	relay->answer.is_stream = relay->streams;
	relay->answer.status = 200;
}

/* Puts a line of ours in place of all that the model said. */
static void give_up(struct relay *relay, json_t *denials)
{
	const json_t *reason = json_object_iter_value(json_object_iter(denials));
	OWNED(buffer) struct buffer line = { 0 };

	buffer_printf(&line, "agent-cage: every tool call of %d replies in a row was denied: ",
		      ASK_AGAIN_MAX + 1);
	text_add_printable(&line, json_string_value(reason), json_string_length(reason),
			   TEXT_ONE_LINE);
	messages_free(&relay->reply.messages);
	relay->reply.calls_were_text = false;
	(void)parts_add(&messages_add(&relay->reply.messages, ROLE_ASSISTANT)->parts, PART_TEXT,
			json_from_text(line.data));
	(void)json_object_clear(denials);
}

static bool review(struct relay *relay, struct error *err)
{
	const struct reviewer *reviewer = &relay->shared->hooks.reviewer;
	struct buffer *body = &relay->request.history.text;
	size_t history_end = body->length;

	if (!reviewer->review)
		return true;
	(void)finish_body(&relay->request);

	const struct exchange_setup asked = setup_of(relay);
	bool ok = reviewer->review(reviewer->context, &asked, relay->seqs, &relay->reply, err);

	buffer_truncate(body, history_end);
	return ok;
}

bool relay_judge(struct relay *relay, struct error *err)
{
	struct history *history = &relay->shared->history;
	OWNED(json) json_t *denials = json_object();
	size_t first = relay->hidden.count;

	relay->has_reply = false;
	if (!review(relay, err))
		return false;
	withheld_clear_reply(relay->shared->hooks.side_task, relay->request.wire, &relay->reply);

	size_t calls = messages_count(&relay->reply.messages, PART_CALL);

	record_note_reply(&history->record, &relay->reply, relay->call);
	if (!gather_denials(relay, denials, err))
		return false;
	if (calls > 0 && json_object_size(denials) == calls) {
		denials_add_turn(relay->request.wire, &relay->reply, denials, &relay->hidden);
		if (relay->asked_again++ < ASK_AGAIN_MAX) {
			const struct messages turn = { relay->hidden.items + first,
						       relay->hidden.count - first };

			reply_free(&relay->reply);
			history_extend(history, &turn, &relay->request);
			return ask(relay, err);
		}
		give_up(relay, denials);
	}
	pass_reply(relay, denials);
	return true;
}

void relay_free(struct relay *relay)
{
	if (relay->exchange)
		exchange_cancel(relay->exchange);
	json_decref(relay->headers);
	json_decref(relay->offered);
	translation_free(&relay->translation);
	outgoing_free(&relay->request);
	reply_free(&relay->reply);
	messages_free(&relay->hidden);
	answer_free(&relay->answer);
	*relay = (struct relay){ 0 };
}
