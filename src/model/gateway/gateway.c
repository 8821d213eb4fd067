#include "model/gateway/gateway.h"

#include <signal.h>
#include <string.h>
#include <sys/socket.h>

#include "base/channel.h"
#include "base/hash.h"
#include "base/paths.h"
#include "base/spawn.h"
#include "base/text.h"
#include "model/conversation/recorded.h"
#include "model/gateway/allow_list.h"
#include "model/gateway/history.h"
#include "model/gateway/pin.h"
#include "model/gateway/protocol.h"
#include "model/provider/exchange.h"

#define START_TIMEOUT_MS 60000
#define UNREAD_MAX (4 * PROVIDER_BODY_MAX) /* of answers that the process has not taken */
#define HEADER_VALUE_MAX 1024
#define SHOWN_PATH_MAX 256
#define VERSION_PREFIX "/v1"

/* One call under way. */
struct relay {
	struct gateway *gateway;   /* NULL while the slot is free */
	struct exchange *exchange; /* while the provider has the call */
	const struct wire *wire;
	json_t *request, *sent_headers; /* until it is sent */
	json_t *calls;			/* of the reply, once it is recorded */
	int64_t id;
	bool hides_usage;
	int status;
	json_t *headers;
	struct buffer body;
};

struct gateway {
	struct model *model;
	struct gateway_hooks hooks;
	struct channel *channel;
	pid_t pid;
	bool heard, ended;
	struct watch *worker; /* runs the hooks that may wait */
	struct history history;
	struct relay relays[GATEWAY_CALLS_MAX];
};

static void end(struct gateway *gateway, const struct error *why)
{
	gateway->heard = true;
	if (!MOVE(gateway->ended, true))
		gateway->hooks.ended(gateway->hooks.context, why);
}

static void on_lost(void *gateway)
{
	struct error why;

	error_fill(&why, ERR_HELPER_FAILED, "the gateway process has died or broken its protocol");
	end(gateway, &why);
}

static void answer(struct gateway *gateway, int64_t id, int status, json_t *headers,
		   const struct buffer *body)
{
	if (channel_queued_bytes(gateway->channel) > UNREAD_MAX)
		on_lost(gateway);
	if (!gateway->ended)
		channel_send(gateway->channel,
			     json_pack("{s:I, s:i, s:O?}", "id", (json_int_t)id, "status", status,
				       "headers", headers),
			     buffer_text(body), body->length);
}

/* Takes ownership of `value`. */
static void answer_json(struct gateway *gateway, int64_t id, int status, json_t *value)
{
	OWNED(json) json_t *headers = json_pack("{s:s}", "content-type", "application/json");
	OWNED(buffer) struct buffer body = { 0 };

	json_add_compact(&body, value);
	json_decref(value);
	answer(gateway, id, status, headers, &body);
}

/* In a form that the clients of both vendors read. */
static void answer_error(struct gateway *gateway, int64_t id, int status, const struct error *why)
{
	OWNED(str) char *message = string_format("agent-cage: %s: %s", why->code, why->message);

	answer_json(gateway, id, status,
		    json_pack("{s:s, s:{s:s, s:s, s:o}}", "type", "error", "error", "type",
			      status < 500 ? "invalid_request_error" : "api_error", "code",
			      why->code, "message", json_from_text(message)));
}

static json_t *list_models(const struct model_settings *settings)
{
	OWNED(json) json_t *name = json_from_text(settings->name);

	return json_pack("{s:s, s:[{s:O, s:s, s:s, s:O, s:i, s:s, s:s}], s:b}", "object", "list",
			 "data", "id", name, "object", "model", "type", "model", "display_name",
			 name, "created", 0, "created_at", "1970-01-01T00:00:00Z", "owned_by",
			 "agent-cage", "has_more", false);
}

/* ---- The provider's side ---- */

static void relay_clear(struct relay *relay)
{
	json_decref(relay->request);
	json_decref(relay->sent_headers);
	json_decref(relay->calls);
	json_decref(relay->headers);
	buffer_free(&relay->body);
	*relay = (struct relay){ 0 };
}

static void on_head(void *context, int status, json_t *headers)
{
	struct relay *relay = context;

	relay->status = status;
	json_decref(relay->headers);
	relay->headers = json_incref(headers);
}

static void on_data(void *context, const char *bytes, size_t size)
{
	struct relay *relay = context;

	buffer_add(&relay->body, bytes, size);
}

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

static void on_done(void *context, struct exchange_result *result)
{
	struct relay *relay = context;
	struct gateway *gateway = relay->gateway;

	relay->exchange = NULL;
	if (result->ok) {
		OWNED(json) json_t *event = reply_to_event(result->reply);

		history_note_reply(&gateway->history, result->reply);
		relay->calls = json_incref(json_object_get(event, "toolCalls"));
		watch_set_deadline(gateway->worker, 0);
		return;
	}
	/* Half a reply may hold a tool call that the record lacks, so it is never passed on. */
	if (!is_for_workload(&result->error))
		end(gateway, &result->error);
	else if (relay->status >= 400)
		answer(gateway, relay->id, relay->status, relay->headers, &relay->body);
	else
		answer_error(gateway, relay->id,
			     error_is(&result->error, ERR_MODEL_CONTEXT_FULL) ? 400 : 502,
			     &result->error);
	relay_clear(relay);
}

static bool relay_reply(struct relay *relay, struct error *err)
{
	const struct gateway_hooks *hooks = &relay->gateway->hooks;

	for (size_t i = 0; hooks->called && i < json_array_size(relay->calls); i++) {
		const json_t *made = json_array_get(relay->calls, i);
		const struct gateway_call call = { json_get_text(made, "id"),
						   json_get_text(made, "tool"),
						   json_object_get(made, "args"),
						   json_get_bool(made, "malformed", false) };
		OWNED(str) char *denial = NULL;

		if (!hooks->called(hooks->context, &call, &denial, err))
			return false;
		if (denial)
			return error_set(err, ERR_HELPER_FAILED, "a call was denied: %s", denial);
	}
	if (relay->hides_usage)
		pin_hide_usage(&relay->body);
	answer(relay->gateway, relay->id, relay->status, relay->headers, &relay->body);
	relay_clear(relay);
	return true;
}

static bool relay_start(struct relay *relay, struct error *err)
{
	const struct wire *wire = relay->wire;
	OWNED(json) json_t *request = MOVE(relay->request, NULL);
	struct gateway *gateway = relay->gateway;
	struct model *model = gateway->model;
	OWNED(buffer) struct buffer body = { 0 };

	relay->hides_usage = pin_request(model->settings, wire, request);
	if (gateway->hooks.instructions)
		pin_add_instructions(wire, request, gateway->hooks.instructions);
	if (!history_answer(&gateway->history, &gateway->hooks, wire, request, err))
		return false;

	OWNED(json) json_t *fresh = history_fresh_values(&gateway->history, wire, request);

	if (!gateway->hooks.may_send(gateway->hooks.context, fresh, err))
		return false;
	if (gateway->ended)
		return error_set(err, ERR_STOPPED, "the run is ending");
	json_add_compact(&body, request);

	OWNED(json)
	json_t *described = history_of_request(&gateway->history, wire, request, ++model->calls);
	const struct exchange_setup setup = {
		model,
		gateway->hooks.recorder,
		wire,
		relay->sent_headers,
		body.data,
		body.length,
		described,
		model->calls,
		.attempt = 1,
		.head = on_head,
		.data = on_data,
		.done = on_done,
		.context = relay,
	};

	json_set_bool(described, "relayed", true);
	json_set_text(described, "bodySha256",
		      hash_to_hex(hash_bytes(body.data, body.length)).text);
	return exchange_start(&setup, &relay->exchange, err);
}

static void work(void *context, short revents)
{
	struct gateway *gateway = context;
	struct error why;

	(void)revents;
	for (size_t i = 0; i < COUNT_OF(gateway->relays) && !gateway->ended; i++) {
		struct relay *relay = &gateway->relays[i];

		if (relay->request ? !relay_start(relay, &why)
				   : relay->calls && !relay_reply(relay, &why))
			end(gateway, &why);
	}
}

/* ---- The workload's side ---- */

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

static const struct wire *find_wire(const json_t *head)
{
	const char *path = json_get_text_or(head, "path", "");
	const struct wire *const *wire = wires;

	if (!string_is(json_get_text(head, "method"), "POST") ||
	    !string_starts(path, VERSION_PREFIX))
		return NULL;
	while (*wire && !string_is((*wire)->path, path + strlen(VERSION_PREFIX)))
		wire++;
	return *wire;
}

static struct relay *free_relay(struct gateway *gateway)
{
	for (size_t i = 0; i < COUNT_OF(gateway->relays); i++)
		if (!gateway->relays[i].gateway)
			return &gateway->relays[i];
	return NULL;
}

static bool admit(struct gateway *gateway, const json_t *head, const char *body, size_t size,
		  struct error *err)
{
	const char *dropped = json_get_text(head, "dropped");
	const struct wire *wire = find_wire(head);
	struct relay *relay = free_relay(gateway);
	OWNED(json) json_t *request = NULL, *headers = json_object();

	if (!wire)
		return error_set(err, ERR_GATEWAY_PATH,
				 "the gateway serves POST /v1/chat/completions, /v1/responses and "
				 "/v1/messages, and GET /v1/models");
	if (size > GATEWAY_BODY_MAX || string_is(dropped, "size"))
		return error_set(err, ERR_GATEWAY_TOO_LARGE, "the body is larger than %s",
				 units_format_size(GATEWAY_BODY_MAX).text);
	if (dropped || !relay)
		return error_set(err, ERR_GATEWAY_BUSY, "too many calls are under way; try again");
	if (!choose_headers(json_object_get(head, "headers"), headers, err) ||
	    !allow_list_parse(body, size, &request, err) || !allow_list_check(wire, request, err))
		return false;
	*relay = (struct relay){ gateway, .id = json_get_integer(head, "id", -1), .wire = wire,
				 .request = MOVE(request, NULL),
				 .sent_headers = MOVE(headers, NULL) };
	watch_set_deadline(gateway->worker, 0);
	return true;
}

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

static void on_message(void *context, json_t *head, const char *body, size_t size)
{
	struct gateway *gateway = context;
	int64_t id = json_get_integer(head, "id", -1);
	struct error why;

	gateway->heard = true;
	if (gateway->ended || !string_is(json_get_text(head, "type"), "request"))
		return;
	if (string_is(json_get_text(head, "method"), "GET") &&
	    string_is(json_get_text(head, "path"), VERSION_PREFIX "/models")) {
		answer_json(gateway, id, 200, list_models(gateway->model->settings));
		return;
	}
	if (admit(gateway, head, body, size, &why))
		return;

	OWNED(json)
	json_t *event =
		json_pack("{s:o, s:o, s:i, s:s, s:o}", "method", shortened(head, "method"), "path",
			  shortened(head, "path"), "status", status_of_refusal(&why), "code",
			  why.code, "message", json_from_text(why.message));

	gateway->hooks.refused(gateway->hooks.context, event, body, size);
	answer_error(gateway, id, status_of_refusal(&why), &why);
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
		gateway->model->loop, ends[0],
		(struct channel_hooks){ on_message, on_lost, gateway, GATEWAY_BODY_MAX + MIB });
	return spawn_start(&spawn, &gateway->pid, err);
}

bool gateway_open(struct model *model, int listener, const struct gateway_hooks *hooks,
		  struct gateway **out, struct error *err)
{
	struct gateway *gateway = memory_new(1, sizeof(*gateway));

	*gateway = (struct gateway){ model, *hooks };
	gateway->worker = loop_watch(model->loop, -1, 0, work, gateway);
	if (start_process(gateway, listener, err)) {
		if (loop_wait(model->loop, &gateway->heard, clock_now_ms() + START_TIMEOUT_MS) &&
		    !gateway->ended) {
			*out = gateway;
			return true;
		}
		error_fill(err, ERR_HELPER_FAILED, "the gateway process did not start");
	}
	gateway_close(gateway);
	return false;
}

void gateway_close(struct gateway *gateway)
{
	if (!gateway)
		return;
	for (size_t i = 0; i < COUNT_OF(gateway->relays); i++) {
		if (gateway->relays[i].exchange)
			exchange_cancel(gateway->relays[i].exchange);
		relay_clear(&gateway->relays[i]);
	}
	channel_close(gateway->channel);
	if (gateway->pid > 0 && kill(gateway->pid, SIGKILL) == 0)
		(void)spawn_wait(gateway->pid);
	history_free(&gateway->history);
	watch_cancel(gateway->worker);
	free(gateway);
}
