#include "broker/internet/exchange.h"

#include <string.h>

#include "base/text.h"
#include "broker/act/pipeline.h"
#include "broker/internet/bodies.h"
#include "world/internet/keys.h"

static char *origin_of(const struct destination *to, bool is_secure)
{
	const char *scheme = is_secure ? "https" : "http";

	if (to->port == (is_secure ? HTTPS_PORT : HTTP_PORT))
		return string_format("%s://%s", scheme, to->host);
	return string_format("%s://%s:%u", scheme, to->host, to->port);
}

static char *path_of(const char *target)
{
	OWNED(buffer) struct buffer exact = { 0 }, readable = { 0 };

	web_add_unescaped(&exact, target, strcspn(target, "?"), false);
	text_add_readable(&readable, buffer_text(&exact), exact.length);
	return buffer_take(&readable);
}

/* The helper's JSON may hold anything. */
static json_t *clean_headers(json_t *given)
{
	json_t *headers = json_object(), *value;
	const char *name;

	json_object_foreach (given, name, value)
		json_set_text(headers, name, json_string_value(value));
	return headers;
}

static void free_head(struct exchange *exchange)
{
	json_decref(exchange->request.headers);
	json_decref(exchange->head);
	free(exchange->path);
	free(exchange->url);
}

void exchange_set_head(struct exchange *exchange, json_t *head)
{
	const char *sent = json_get_text_or(head, "target", "");
	/* A client that takes us for a proxy sends a whole address. */
	char *url = string_format("%s%s%s", exchange->origin, sent[0] == '/' ? "" : "/", sent);
	const char *target = url + strlen(exchange->origin), *query = strchr(target, '?');

	free_head(exchange);
	exchange->head = json_incref(head);
	exchange->path = path_of(target);
	exchange->url = url;
	exchange->request = (struct web_request){
		.method = json_get_text_or(head, "method", ""),
		.origin = exchange->origin,
		.host = exchange->connection->to.host,
		.target = target,
		.path = exchange->path,
		.query = query ? query + 1 : "",
		.headers = clean_headers(json_object_get(head, "headers")),
		.body = buffer_text(&exchange->body),
		.body_bytes = exchange->body.length,
	};
}

struct exchange *exchange_new(struct internet *internet, struct connection *connection,
			      json_t *head, const char *body, size_t length)
{
	struct exchange *exchange = memory_new(1, sizeof(*exchange));

	*exchange = (struct exchange){
		.internet = internet,
		.connection = connection,
		.origin = origin_of(&connection->to, json_get_bool(head, "secure", false)),
		.definition =
			internet_find_host(internet->episode->plan->internet, connection->to.host),
	};
	buffer_add(&exchange->body, body, length);
	exchange_set_head(exchange, head);
	connection->busy = true;
	return exchange;
}

void exchange_free(struct exchange *exchange)
{
	exchange->connection->busy = false;
	act_free(exchange->act);
	drop_web_response(&exchange->response);
	free_head(exchange);
	buffer_free(&exchange->body);
	free(exchange->origin);
	free(exchange);
}

/* False if the episode has ended. */
static bool settle(struct exchange *exchange)
{
	const struct web_response *response = &exchange->response;
	struct buffer body = response->body;
	struct act *act = exchange->act;
	struct error ignored;

	if (string_is(exchange->request.method, "HEAD"))
		body = (struct buffer){ 0 };
	if (!act->applied) {
		act->ok = response->status < 400;
		buffer_add(&act->output, body.data,
			   body.length < BODIES_JUDGED_MAX ? body.length : BODIES_JUDGED_MAX);
		bodies_record(exchange->internet, act->result, "output", &body, response->source);
		act_complete(act);
	}
	if (response->status)
		json_set_integer(act->result, "status", response->status);
	json_put(act->result, "headers", json_incref(response->headers));
	return act_settle(act, &ignored);
}

bool exchange_is_excused(const struct exchange *exchange)
{
	return exchange->internet->episode->runtime.setting_up ||
	       exchange->connection->to.is_errand;
}

static void record_for_setup(const struct exchange *exchange)
{
	const struct destination *to = &exchange->connection->to;

	episode_note(exchange->internet->episode, EVENT_CONNECTION,
		     json_pack("{s:o, s:i, s:b, s:o, s:o, s:i}", "host", json_from_text(to->host),
			       "port", to->port, "setup", true, "method",
			       json_from_text(exchange->request.method), "url",
			       json_from_text(exchange->url), "status", exchange->response.status));
}

void exchange_finish(struct exchange *exchange)
{
	struct internet *internet = exchange->internet;
	struct web_response *response = &exchange->response;

	if (response->body.length > INTERNET_RESPONSE_MAX)
		web_respond_text(response, 502, "The response is too large");
	if (!exchange->act && exchange_is_excused(exchange) && response->status != 429)
		record_for_setup(exchange);
	if (exchange->act && !settle(exchange))
		web_respond_text(response, 503, "Service Unavailable");
	if (internet->channel)
		channel_send(internet->channel,
			     json_pack("{s:s, s:i, s:i, s:O*, s:I}", "type", "answer", "connection",
				       (int)(exchange->connection - internet->connections),
				       "status", response->status, "headers", response->headers,
				       "omitted", (json_int_t)response->omitted_bytes),
			     buffer_text(&response->body), response->body.length);
	exchange_free(exchange);
}
