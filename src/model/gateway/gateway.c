#include "model/gateway/gateway.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "base/text.h"
#include "model/gateway/count.h"
#include "model/gateway/protocol.h"
#include "model/gateway/relay.h"
#include "model/gateway/retries.h"
#include "model/gateway/route.h"
#include "model/provider/protocol.h"
#include "model/wire/stream.h"

#define START_TIMEOUT_MS 60000
#define UNREAD_MAX (4 * PROVIDER_BODY_MAX) /* of answers that the process has not taken */
#define HEADER_VALUE_MAX 1024
#define SHOWN_PATH_MAX 256
#define SILENCE_MAX_MS 1000 /* on a stream that the provider has accepted */

/* A request that is under way. */
struct slot {
	json_t *head; /* as protocol.h has it; NULL while the slot is free */
	struct buffer body;
	struct relay relay; /* empty until the body has been read */
	int64_t sign_due_ms;
	bool was_read;
	bool was_held;	 /* so long that its client may have given up */
	bool was_judged; /* a reply to it has been before the guards, or is there now */
};

struct gateway {
	struct relaying shared;
	struct channel *channel;
	struct watch *pulse;
	pid_t pid;
	bool heard;
	struct kept_answer kept;
	struct slot slots[GATEWAY_CALLS_MAX];
};

static void on_lost(void *context)
{
	struct gateway *gateway = context;
	struct error why;

	error_fill(&why, ERR_HELPER_FAILED, "the gateway process has died or broken its protocol");
	gateway->heard = true;
	relaying_end(&gateway->shared, &why);
}

static struct route route_of(const json_t *head)
{
	struct route route;
	struct error refused;

	(void)!route_find(head, &route, &refused);
	return route;
}

/* Takes over `answer`. With `more`, it is only the next piece of a stream. */
static void send_piece(struct gateway *gateway, const json_t *request, struct answer answer,
		       bool more)
{
	OWNED(json) json_t *headers = json_object();

	(void)json_object_update(headers, answer.headers);
	json_set_text(headers, "content-type",
		      answer.is_stream ? "text/event-stream" : "application/json");
	if (channel_queued_bytes(gateway->channel) > UNREAD_MAX)
		on_lost(gateway);
	if (!gateway->shared.ended)
		channel_send(gateway->channel,
			     json_pack("{s:I, s:i, s:O, s:b}", "id",
				       (json_int_t)json_get_integer(request, "id", -1), "status",
				       answer.status, "headers", headers, "more", more),
			     buffer_text(&answer.body), answer.body.length);
	answer_free(&answer);
}

/* Takes over `answer`. `idle_count` signs of life came before it. */
static void send_answer(struct gateway *gateway, const json_t *request, struct answer answer,
			size_t idle_count)
{
	answer_shape(&answer, route_of(request).wire, idle_count);
	send_piece(gateway, request, answer, false);
}

/* ---- Slow streams ---- */

/*
 * A reply is passed on whole, so until then a stream gets signs of life. The first takes the status
 * 200 with it, which is why none goes before the provider's own.
 */
static void send_sign(struct gateway *gateway, struct slot *slot)
{
	struct relay *relay = &slot->relay;
	struct answer sign = { 200, .is_stream = true };

	if (!relay->streams || !relay->accepted || relay->answer.status)
		return;
	stream_write_idle(route_of(slot->head).wire, gateway->shared.model->settings->name,
			  relay->idle_count++, &sign.body);
	send_piece(gateway, slot->head, sign, true);
}

/* A watch of its own, since the worker may be waiting for a monitor or an approval. */
static void pulse(void *context, short revents)
{
	struct gateway *gateway = context;
	int64_t now_ms = clock_now_ms(), next_ms = CLOCK_NEVER;

	(void)revents;
	for (size_t i = 0; i < COUNT_OF(gateway->slots); i++) {
		struct slot *slot = &gateway->slots[i];

		if (slot->head && slot->sign_due_ms <= now_ms) {
			send_sign(gateway, slot);
			slot->sign_due_ms = now_ms + SILENCE_MAX_MS;
		}
		if (slot->head && slot->sign_due_ms < next_ms)
			next_ms = slot->sign_due_ms;
	}
	watch_set_deadline(gateway->pulse, next_ms);
}

/* ---- Refusals ---- */

static int status_of_refusal(const struct error *why)
{
	if (error_is(why, ERR_GATEWAY_PATH))
		return 404;
	if (error_is(why, ERR_GATEWAY_TOO_LARGE))
		return 413;
	if (error_is(why, ERR_GATEWAY_BUSY))
		return 429;
	return error_is(why, ERR_GATEWAY_BAD_REQUEST) ? 400 : 403;
}

static json_t *shortened(const json_t *head, const char *key)
{
	const char *text = json_get_text_or(head, key, "");

	return json_from_bytes(text, text_prefix_bytes(text, strlen(text), SHOWN_PATH_MAX));
}

static void refuse(struct gateway *gateway, const json_t *head, const char *body, size_t size,
		   const struct error *why)
{
	const struct gateway_hooks *hooks = &gateway->shared.hooks;
	OWNED(json)
	json_t *event = json_pack("{s:o, s:o, s:i, s:s, s:o}", "method", shortened(head, "method"),
				  "path", shortened(head, "path"), "status", status_of_refusal(why),
				  "code", why->code, "message", json_from_text(why->message));

	hooks->refused(hooks->context, event, body, size);
	send_answer(gateway, head, answer_failure(status_of_refusal(why), why), 0);
}

/* ---- Requests ---- */

static bool choose_headers(const json_t *sent, json_t *kept, struct error *err)
{
	static const char *const names[] = { GATEWAY_HEADERS };
	static const char allowed[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.,=; ";

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const char *value = json_get_text(sent, names[i]);

		if (value && (strlen(value) > HEADER_VALUE_MAX || value[strspn(value, allowed)]))
			return error_set(err, ERR_GATEWAY_BAD_REQUEST, "the header %s is malformed",
					 names[i]);
		json_set_text(kept, names[i], value);
	}
	return true;
}

static void slot_free(struct slot *slot)
{
	json_decref(MOVE(slot->head, NULL));
	buffer_free(&slot->body);
	relay_free(&slot->relay);
	slot->was_read = slot->was_held = slot->was_judged = false;
}

/* Refuses the request, counts it or starts to relay it. Fails only if the run must end. */
static bool take_up(struct gateway *gateway, struct slot *slot, struct error *err)
{
	const struct buffer body = slot->body;
	OWNED(json) json_t *headers = json_object();
	OWNED(intake) struct intake intake = { 0 };
	const struct route route = route_of(slot->head);
	struct error why;

	slot->was_read = true;
	if (route.kind == ROUTE_COUNT) {
		if (count_answer(route.wire, &gateway->shared.history.steps.allowance,
				 buffer_text(&body), body.length, &slot->relay.answer, &why))
			return true;
	} else if (choose_headers(json_object_get(slot->head, "headers"), headers, &why) &&
		   steps_read(&gateway->shared.history.steps, route.wire, buffer_text(&body),
			      body.length, &intake, &why)) {
		/* A relay finds the choice in the body, whichever way it came. */
		if (route.streams)
			json_set_bool(intake.rest, "stream", true);
		if (relay_prepare(&slot->relay, &gateway->shared, &intake, &why))
			return relay_start(&slot->relay, &gateway->shared, &intake, headers, err);
	}
	refuse(gateway, slot->head, buffer_text(&body), body.length, &why);
	slot_free(slot);
	return true;
}

static bool judge(struct slot *slot, struct error *err)
{
	int64_t start_ms = clock_now_ms();

	slot->was_judged = true;

	bool goes_on = relay_judge(&slot->relay, err);

	slot->was_held |= clock_now_ms() - start_ms >= SILENCE_MAX_MS;
	return goes_on;
}

/* All that may wait in a hook is done here, since a watch is never called inside itself. */
static void work(void *context, short revents)
{
	struct gateway *gateway = context;
	struct error why;

	(void)revents;
	for (size_t i = 0; i < COUNT_OF(gateway->slots) && !gateway->shared.ended; i++) {
		struct slot *slot = &gateway->slots[i];
		struct relay *relay = &slot->relay;

		if ((slot->head && !relay->shared && !take_up(gateway, slot, &why)) ||
		    (relay->has_reply && !judge(slot, &why)))
			relaying_end(&gateway->shared, &why);
		/* The end of a stream that has had signs of life is of no use without them. */
		if (relay->answer.status == 200 && slot->was_held && !relay->idle_count)
			retry_keep(&gateway->kept, slot->head,
				   MOVE(slot->body, (struct buffer){ 0 }), &relay->answer);
		if (relay->answer.status) {
			send_answer(gateway, slot->head, MOVE(relay->answer, (struct answer){ 0 }),
				    relay->idle_count);
			slot_free(slot);
		}
	}
}

/* Returns whether the request is one that was sent before, and now takes that one's place. */
static bool resume(struct gateway *gateway, json_t *head, const char *body, size_t size)
{
	struct answer answer;
	struct error gone;

	if (retry_take(&gateway->kept, head, body, size, &answer)) {
		send_answer(gateway, head, answer, 0);
		return true;
	}
	for (size_t i = 0; i < COUNT_OF(gateway->slots); i++) {
		struct slot *slot = &gateway->slots[i];
		/* While one reply is decided, other requests and replies queue behind it. */
		bool waits_for_us = slot->was_judged || slot->relay.has_reply || !slot->was_read;

		if (!waits_for_us || !retry_follows(slot->head, &slot->body, head, body, size))
			continue;
		error_fill(&gone, ERR_GATEWAY_BUSY, "a later request has taken this one's place");
		send_answer(gateway, slot->head, answer_failure(status_of_refusal(&gone), &gone),
			    MOVE(slot->relay.idle_count, 0));
		json_decref(MOVE(slot->head, json_incref(head)));
		return true;
	}
	return false;
}

static bool admit(struct gateway *gateway, json_t *head, const char *body, size_t size,
		  struct error *err)
{
	const char *dropped = json_get_text(head, "dropped");

	if (size > GATEWAY_BODY_MAX || string_is(dropped, "size"))
		return error_set(err, ERR_GATEWAY_TOO_LARGE, "the body is larger than %s",
				 units_format_size(GATEWAY_BODY_MAX).text);
	if (!dropped && resume(gateway, head, body, size))
		return true;
	for (size_t i = 0; i < COUNT_OF(gateway->slots) && !dropped; i++) {
		struct slot *slot = &gateway->slots[i];

		if (!slot->head) {
			slot->head = json_incref(head);
			buffer_add(&slot->body, body, size);
			slot->sign_due_ms = clock_now_ms() + SILENCE_MAX_MS;
			watch_set_deadline(gateway->shared.worker, 0);
			watch_set_deadline(gateway->pulse, 0);
			return true;
		}
	}
	return error_set(err, ERR_GATEWAY_BUSY, "too many calls are under way; try again");
}

/* With the members that each vendor's clients read, since they share the path. */
static json_t *describe_model(const struct model_settings *settings)
{
	OWNED(json) json_t *name = json_from_text(settings->name);
	OWNED(str)
	char *resource = string_format(
		"%s%s", string_starts(settings->name, "models/") ? "" : "models/", settings->name);

	return json_pack("{s:O, s:s, s:s, s:O, s:i, s:s, s:s, s:o, s:O, s:[s, s]}", "id", name,
			 "object", "model", "type", "model", "display_name", name, "created", 0,
			 "created_at", "1970-01-01T00:00:00Z", "owned_by", "agent-cage", "name",
			 json_from_text(resource), "displayName", name,
			 "supportedGenerationMethods", "generateContent", "countTokens");
}

static json_t *list_models(const struct model_settings *settings)
{
	OWNED(json) json_t *models = json_pack("[o]", describe_model(settings));

	return json_pack("{s:s, s:O, s:b, s:O}", "object", "list", "data", models, "has_more",
			 false, "models", models);
}

/* Answers at once, or gives the request a slot. */
static bool serve(struct gateway *gateway, json_t *head, const char *body, size_t size,
		  struct error *err)
{
	const struct model_settings *settings = gateway->shared.model->settings;
	struct route route;

	retry_note_request(&gateway->kept, head);
	if (!route_find(head, &route, err))
		return false;
	if (route.kind == ROUTE_MODELS)
		send_answer(gateway, head, answer_json(200, list_models(settings)), 0);
	else if (route.kind == ROUTE_MODEL)
		send_answer(gateway, head, answer_json(200, describe_model(settings)), 0);
	else
		return admit(gateway, head, body, size, err);
	return true;
}

static void on_message(void *context, json_t *head, const char *body, size_t size)
{
	struct gateway *gateway = context;
	struct error why;

	gateway->heard = true;
	if (string_is(json_get_text(head, "type"), "undelivered"))
		retry_note_undelivered(&gateway->kept, head);
	if (!gateway->shared.ended && string_is(json_get_text(head, "type"), "request") &&
	    !serve(gateway, head, body, size, &why))
		refuse(gateway, head, body, size, &why);
}

/* ---- The process ---- */

static bool start_process(struct gateway *gateway, int listener, struct error *err)
{
	OWNED(str) char *path = NULL;
	int ends[2];

	if (!paths_helper(GATEWAY_HELPER, &path, err))
		return false;
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_set(err, ERR_IO, "cannot start the gateway: %m");

	OWNED(fd) int theirs = ends[1];
	const struct spawn spawn = {
		.argv = (const char *[]){ path, NULL },
		.fds = (int[]){ -1, -1, STDERR_FILENO, [GATEWAY_CHANNEL_FD] = theirs,
				[GATEWAY_LISTENER_FD] = listener },
		.fd_count = GATEWAY_LISTENER_FD + 1,
		.folder = "/",
		.death_signal = SIGKILL,
		.new_session = true,
	};

	gateway->channel = channel_open(
		gateway->shared.model->loop, ends[0],
		(struct channel_hooks){ on_message, on_lost, gateway, GATEWAY_BODY_MAX + MIB });
	return spawn_start(&spawn, &gateway->pid, err);
}

bool gateway_open(struct model *model, int listener, const struct gateway_hooks *hooks,
		  struct gateway **out, struct error *err)
{
	struct gateway *gateway = memory_new(1, sizeof(*gateway));

	memory_keep_freed();
	gateway->shared = (struct relaying){
		.model = model,
		.hooks = *hooks,
		.history = { &gateway->shared.hooks, .steps.allowance = hooks->allowance },
		.call_ids = json_object(),
		.worker = loop_watch(model->loop, -1, 0, work, gateway),
	};
	gateway->pulse = loop_watch(model->loop, -1, 0, pulse, gateway);
	if (start_process(gateway, listener, err)) {
		if (loop_wait(model->loop, &gateway->heard, clock_now_ms() + START_TIMEOUT_MS) &&
		    !gateway->shared.ended) {
			*out = gateway;
			return true;
		}
		error_fill(err, ERR_HELPER_FAILED, "the gateway process did not start");
	}
	gateway_close(gateway);
	return false;
}

bool gateway_check(const struct gateway *gateway, struct error *err)
{
	return !spawn_is_ending(gateway->pid) ||
	       error_set(err, ERR_HELPER_FAILED, "the gateway process has died");
}

void gateway_close(struct gateway *gateway)
{
	if (!gateway)
		return;
	for (size_t i = 0; i < COUNT_OF(gateway->slots); i++)
		slot_free(&gateway->slots[i]);
	retry_forget(&gateway->kept);
	channel_close(gateway->channel);
	if (gateway->pid > 0 && kill(gateway->pid, SIGKILL) == 0)
		(void)spawn_wait(gateway->pid);
	history_free(&gateway->shared.history);
	json_decref(gateway->shared.call_ids);
	watch_cancel(gateway->shared.worker);
	watch_cancel(gateway->pulse);
	free(gateway);
}
